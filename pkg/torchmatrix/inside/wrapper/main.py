"""One call of gcc, g++ or nvcc."""

from __future__ import annotations

import os
import sys
import time
from typing import Any

from ..fatbin import gpu_entries
from . import archs
from .command import Command
from .execute import Outcome, execute
from .ledger import Ledger
from .mend import mend
from .portable import portable, public_name
from .settings import Settings
from .slots import Slots


def main(job: dict[str, Any], tool: str, *arguments: str) -> int:
    settings = Settings.from_json(job)
    command = Command(tool, arguments)
    if command.phase == "other" or command.is_probe or os.environ.get("TORCHMATRIX_WRAPPED"):
        program = settings.layout.tool(tool)
        os.execv(program, [program, *portable(command, settings).arguments])
    # nvcc links by calling the wrapper again, which must not wait for a second slot.
    os.environ["TORCHMATRIX_WRAPPED"] = "1"
    ledger = Ledger(settings.folder)
    file = os.path.normpath(public_name((command.sources or [command.output or "a.out"])[0], settings))
    command, adjustments = mend(command, settings)
    targets: list[str] = []
    if command.makes_gpu_code:
        try:
            command, targets = _aim(command, settings, ledger, adjustments)
        except archs.NoArchLeft as error:
            print(f"{file}: error: {error}.", file=sys.stderr)
            return 1
        if settings.for_wheel and ledger.archs_differ_by_file():
            return 1
    for kind, note in adjustments:
        ledger.adjust(kind, note, file)
        if not settings.for_wheel:
            print(f"torchmatrix: {file}: {note}", file=sys.stderr)
    outcome, seconds = _run(portable(command, settings), settings, ledger, file)
    sys.stderr.buffer.write(outcome.messages)
    output = command.output
    made_gpu_code = outcome.code == 0 and targets and output and os.path.isfile(output)
    ledger.add(
        "compile",
        {
            "file": file,
            "phase": "compile" if command.sources else "link",
            "how": outcome.how,
            "failed": outcome.code != 0,
            "seconds": round(seconds, 2),
            "cpu_seconds": round(sum(os.times()[:4]), 2),
            "targets": targets,
            "entries": [entry.sha256 for entry in gpu_entries(output)] if made_gpu_code and output else [],
        },
    )
    return outcome.code if outcome.code >= 0 else 128 - outcome.code


def _aim(
    command: Command, settings: Settings, ledger: Ledger, adjustments: list[list[str]]
) -> tuple[Command, list[str]]:
    policy = settings.policy
    asked, rest = archs.split_targets(command.arguments)
    keep = settings.keep_archs or "archs" not in policy.mend
    decision = archs.decide(asked, policy.targets, named=policy.archs_are_named, keep=keep)
    if asked and command.sources:
        ledger.add("archs", {"asked": asked, "replaced": decision.replaced})
    if decision.note and (command.sources or asked):
        adjustments.append(["archs", decision.note])
    if decision.targets != asked:
        command = command.with_arguments([*rest, *archs.gencode_flags(decision.targets)])
    return command, decision.targets


def _run(command: Command, settings: Settings, ledger: Ledger, file: str) -> tuple[Outcome, float]:
    slots = Slots(settings.folder, settings.jobs)
    with slots.one():
        started, count = time.monotonic(), slots.count
        outcome = execute(command, settings)
    if outcome.lacked_memory and settings.jobs > 1:
        slots.halve(count)
        ledger.adjust(
            "memory", f"a compiler ran out of memory; it runs again alone, then {slots.count} at a time", file
        )
        with slots.all():
            outcome = execute(command, settings)
    return outcome, time.monotonic() - started
