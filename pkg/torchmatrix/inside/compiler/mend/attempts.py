"""Compile a file, and again with more mending for as long as its errors call for any."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Callable

from ...shared.building import Mending, Refusal
from ...shared.layout import HEADERS
from ...shared.targets import number
from ..call.command import Command
from ..call.includes import own_code
from ..outcome import Outcome
from ..settings import Settings
from . import archs, shims, warps
from .pascal import as_for_pascal
from .portable import public_name
from .retarget import known_archs

Run = Callable[[Command, Settings, Callable[[bytes], bool]], Outcome]
"""Runs a command. It may stop at the first errors that the function finds mendable."""

_LOCKSTEP, _MASKS = "warp-lockstep", "warp-masks"
_CURE = "Add __syncwarp(), and use the *_sync intrinsics with the right masks"


@dataclass(frozen=True)
class Compiled:
    outcome: Outcome
    decision: archs.Decision
    mendings: list[Mending] = field(default_factory=list)
    refusal: Refusal | None = None


class Attempts:
    def __init__(self, command: Command, settings: Settings, run: Run) -> None:
        self._command, self._settings, self._run = command, settings, run
        self._code = own_code(command)
        self._uses = shims.seen_in(self._code, command, settings)

    def compile(self, decision: archs.Decision, request: archs.Request) -> Compiled:
        """`request` is what the project's own command asked for, and `decision` what it gets."""
        policy, asked = self._settings.policy, request.targets
        can_matter = "archs" in policy.mend and any(number(each) >= archs.VOLTA for each in decision.targets)
        if not can_matter or not self._command.sources:
            return self._with_shims(decision)
        is_own_choice = asked not in ([], policy.targets)
        if request.wants_lockstep and min(known_archs(self._settings), default=0) >= archs.VOLTA:
            where = self._name(self._command.sources[0])
        elif (is_own_choice or _LOCKSTEP in policy.old_code) and not request.wants_lockstep:
            where = self._name(*warps.reliance(self._code, asked, is_own_choice=is_own_choice))
        else:
            where = ""
        if not where:
            compiled = self._with_shims(decision)
            if _LOCKSTEP not in policy.old_code or not warps.LACKS_INTRINSIC.search(compiled.outcome.messages):
                return compiled
            where = self._name(*warps.old_intrinsic(self._code)) or self._name(self._command.sources[0])
        return self._in_lockstep(decision, asked, where) or self._without_lockstep(decision, where)

    def _name(self, file: str, line: int = 0) -> str:
        name = os.path.normpath(public_name(file, self._settings)) if file else ""
        return f"{name}:{line}" if line else name

    def _in_lockstep(self, decision: archs.Decision, asked: list[str], where: str) -> Compiled | None:
        # A device link joins this code with other files', which have the new archs' own scheduling.
        if self._command.is_finished_by_link and not any(number(each) < archs.VOLTA for each in asked):
            return None
        old = warps.in_lockstep(decision, asked, known_archs(self._settings))
        if old is None or (old.virtual >= archs.VOLTA and _LOCKSTEP not in self._settings.policy.old_code):
            return None
        compiled = self._with_shims(old, as_for_pascal(self._settings) if old.virtual >= archs.VOLTA else None)
        note = f"archs from sm_70 are made from compute_61, since {where} seems to need a warp to run in lockstep"
        return None if compiled.outcome.code else _noting(compiled, Mending(_LOCKSTEP, note))

    def _without_lockstep(self, decision: archs.Decision, where: str) -> Compiled:
        policy = self._settings.policy
        lost = f"{where} relies on a warp running in lockstep, which this file's archs or features rule out"
        compiled = self._with_shims(decision)
        if _MASKS not in policy.old_code or not warps.LACKS_INTRINSIC.search(compiled.outcome.messages):
            return _noting(compiled, Mending("warps", f"{lost}, so it may race. {_CURE}"))
        self._command = self._command.with_arguments(
            ["-include", f"{HEADERS}/warp_masks.cuh", *self._command.arguments]
        )
        compiled = self._with_shims(decision)
        if compiled.outcome.code or policy.allow_changed_results:
            return _noting(compiled, Mending(_MASKS, f"{lost}; {policy.old_code[_MASKS]}"))
        for output in self._command.outputs:
            with suppress(FileNotFoundError):
                os.remove(output)
        refusal = Refusal(f"{lost}, so results may change", f"{_CURE}. To go on as it is, add --allow-changed-results.")
        return Compiled(Outcome(1, b""), decision, refusal=refusal)

    def _with_shims(self, decision: archs.Decision, settings: Settings | None = None) -> Compiled:
        command, settings = self._command, settings or self._settings
        if decision.virtual:
            command = command.with_arguments([*archs.read_request(command.arguments)[1], *decision.flags])
        while True:
            outcome = self._run(shims.with_shims(command, self._uses, settings), settings, self._is_mendable)
            more = self._more_uses(outcome.messages) if outcome.code else []
            if not more:
                return Compiled(outcome, decision, [Mending(use.shim.rule, use.shim.note) for use in self._uses])
            self._uses += more

    def _more_uses(self, messages: bytes) -> list[shims.Use]:
        more: list[shims.Use] = []
        for use in shims.called_for(messages, self._code, self._command, self._settings):
            if use not in self._uses + more:
                more.append(use)
        return more

    def _is_mendable(self, messages: bytes) -> bool:
        return bool(self._more_uses(messages))


def _noting(compiled: Compiled, mending: Mending) -> Compiled:
    return replace(compiled, mendings=[*compiled.mendings, mending])
