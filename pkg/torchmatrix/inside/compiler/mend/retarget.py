"""Give an nvcc command its archs, in the light of what the build's other commands asked for."""

from __future__ import annotations

import re
import subprocess

from ...shared.building import CompilerCall
from ...shared.targets import in_order, number
from ..call.command import Command
from ..ledger import ArchRequest, Ledger
from ..settings import Settings
from . import archs

REFUSAL_FIX = (
    "Add that arch to `archs`. If you know that the source supports a lower one, name it in the combination's own "
    "`archs`, or in --arch."
)


def retarget(command: Command, settings: Settings, ledger: Ledger) -> tuple[Command, archs.Decision]:
    policy = settings.policy
    request, rest = archs.read_request(command.arguments)
    if "archs" not in policy.mend:
        return command, archs.Decision(request.targets)
    if not command.sources and not request.targets:
        # A link adds a stub for each arch that it is given, and the binary would seem to have kernels for it.
        compiled = [target for call in ledger.read(CompilerCall) for target in call.targets]
        plain = in_order(target for target in compiled if not target.startswith("lto"))
        decision = archs.Decision(plain or policy.targets)
    else:
        known = known_archs(settings) if request.targets not in ([], policy.targets) else set()
        named, keep = policy.archs_are_named, settings.keep_archs
        decision = archs.decide(request, policy.targets, named=named, keep=keep, known=known)
        numbers = sorted({number(target) for target in request.targets})
        if command.sources and numbers and numbers[-1] >= min(known, default=0):
            ledger.add(ArchRequest(numbers, decision.overruled, decision.refusal))
    if decision.targets != request.targets:
        command = command.with_arguments([*rest, *decision.flags])
    return command, decision


def known_archs(settings: Settings) -> set[int]:
    """Empty for an nvcc too old to list them."""
    listed = subprocess.run([settings.layout.tool("nvcc"), "--list-gpu-arch"], capture_output=True, check=False)
    return set(map(int, re.findall(rb"^compute_([0-9]+)", listed.stdout, re.MULTILINE)))
