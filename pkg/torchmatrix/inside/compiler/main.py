"""One call of gcc, g++ or nvcc."""

from __future__ import annotations

import os
import sys
import time
from dataclasses import replace
from typing import Callable

from ..shared.building import CompilerCall
from .cached.execute import Outcome, execute
from .call.command import Command
from .clang_command import clang_commands
from .gpu_code import made_code, toolkit_code
from .ledger import Ledger
from .mend.archs import Decision, read_request
from .mend.attempts import Attempts
from .mend.device_link import with_device_link
from .mend.portable import portable, public_name
from .mend.repairs import mend
from .mend.retarget import REFUSAL_FIX, retarget
from .settings import Settings
from .slots import Slots


def main(settings: Settings, _folder: str, tool: str, *arguments: str) -> int:
    command = Command(tool, arguments).expanded()
    if command.phase == "other" or command.is_probe or os.environ.get("TORCHMATRIX_WRAPPED"):
        program = settings.layout.tool(tool)
        os.execv(program, [program, *portable(command, settings).arguments])
    # nvcc links by calling the wrapper again, which must not wait for a second slot.
    os.environ["TORCHMATRIX_WRAPPED"] = "1"
    ledger = Ledger(settings.folder)
    file = os.path.normpath(public_name((command.sources or [command.output or "a.out"])[0], settings))
    command, adjustments = mend(command, settings)
    request = read_request(command.arguments if command.makes_gpu_code else [])[0]
    command, decision = retarget(command, settings, ledger) if command.makes_gpu_code else (command, Decision([]))
    if decision.refusal and not settings.for_wheel:
        print(f"{file}: error: {decision.refusal}. {REFUSAL_FIX}", file=sys.stderr)
        return 1
    if decision.targets and settings.for_wheel and ledger.archs_differ_by_file():
        return 1
    for kind, note in [*adjustments, ["archs", decision.note]]:
        if note:
            ledger.adjust(kind, note, file)
    runner = _Runner(ledger, file)
    compiled = Attempts(with_device_link(command, settings, ledger), settings, runner.run).compile(decision, request)
    outcome, decision, seconds = compiled.outcome, compiled.decision, runner.seconds
    for mending in compiled.mendings:
        ledger.add(replace(mending, file=file))
    if compiled.refusal:
        ledger.add(compiled.refusal)
        print(f"{file}: error: {compiled.refusal.cause}. {compiled.refusal.fix}", file=sys.stderr)
    elif outcome.code and decision.targets:
        # The log shows the command as the project wrote it, and what fails often depends on the archs.
        print(f"torchmatrix: nvcc was really given {' '.join(decision.flags)}", file=sys.stderr)
        sys.stderr.flush()
    sys.stderr.buffer.write(_from_the_top(outcome.messages, settings))
    is_made = outcome.code == 0 and settings.for_wheel
    targets, entries = made_code(command, decision.targets, settings) if is_made else (decision.targets, [])
    phase, times = "compile" if command.sources else "link", (round(seconds, 2), round(sum(os.times()[:4]), 2))
    call = CompilerCall(file, phase, outcome.how, outcome.code != 0, *times, targets, entries)
    ledger.add(call)
    supplied = toolkit_code(command, settings) if settings.for_wheel else []
    if supplied:
        ledger.add(replace(call, seconds=0, cpu_seconds=0, targets=[], entries=supplied))
    return outcome.code if outcome.code >= 0 else 128 - outcome.code


def _from_the_top(messages: bytes, settings: Settings) -> bytes:
    """The copy that is built is gone by the time that anyone reads them."""
    for folder, name in settings.path_names:
        if name == ".":
            messages = messages.replace(os.fsencode(folder + "/"), b"")
    return messages


class _Runner:
    """Runs the attempts at one file, each in a job slot."""

    def __init__(self, ledger: Ledger, file: str) -> None:
        self._ledger, self._file = ledger, file
        self.seconds = 0.0

    def run(self, command: Command, settings: Settings, is_mendable: Callable[[bytes], bool]) -> Outcome:
        command, slots = portable(command, settings), Slots(settings.folder, settings.jobs)
        for each in clang_commands(command, settings) if settings.for_wheel else []:
            self._ledger.add(each)
        with slots.one():
            started, count = time.monotonic(), slots.count
            outcome = execute(command, settings, is_mendable)
        if outcome.lacked_memory and settings.jobs > 1:
            slots.halve(count)
            note = f"a compiler ran out of memory; it runs again alone, then {slots.count} at a time"
            self._ledger.adjust("memory", note, self._file)
            with slots.all():
                outcome = execute(command, settings, is_mendable)
        self.seconds += time.monotonic() - started
        return outcome
