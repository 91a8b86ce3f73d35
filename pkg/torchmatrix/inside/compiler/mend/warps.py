"""Before Volta the threads of a warp ran in lockstep, and old kernels rely on it. Newer archs must keep that."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Collection, Mapping

from ...shared.cpp_text import line_of
from ...shared.lockstep import SYNCHRONISED, UNSYNCHRONISED, unsynchronised_exchange, volatile_shared
from ...shared.targets import in_order, number
from .archs import VOLTA, Decision
from .pascal import PASCAL

LACKS_INTRINSIC = re.compile(rb"__(?:shfl(?:_up|_down|_xor)?|ballot|any|all)\b\S* is undefined|without '\.sync' is not")


def reliance(code: Mapping[str, str], asked: list[str], *, is_own_choice: bool) -> tuple[str, int]:
    """The file and line that seem to rely on lockstep. The file is empty if there is none.

    A weak sign is enough if the project asks only for archs before Volta. None counts if it asks for a later one.
    """
    is_old = is_own_choice and max(map(number, asked)) < VOLTA
    if (is_own_choice and not is_old) or any(map(SYNCHRONISED.search, code.values())):
        return "", 0
    for sign in (unsynchronised_exchange, *((UNSYNCHRONISED.search, volatile_shared) if is_old else ())):
        for file, text in code.items():
            match = sign(text)
            if match:
                return file, line_of(match)
    return "", 0


def old_intrinsic(code: Mapping[str, str]) -> tuple[str, int]:
    matches = ((file, UNSYNCHRONISED.search(text)) for file, text in code.items())
    return next(((file, line_of(match)) for file, match in matches if match), ("", 0))


def in_lockstep(decision: Decision, asked: list[str], known: Collection[int]) -> Decision | None:
    """Make Volta and later from Pascal's PTX, as the driver would have done. None if these archs do not allow it."""
    new = [target for target in decision.targets if number(target) >= VOLTA]
    if not all(target[-1].isdigit() for target in new):
        return None
    virtual = max([PASCAL, *(arch for arch in map(number, asked) if arch < VOLTA)])
    if known and virtual not in known:
        virtual = min(known)
    targets = [
        f"compute_{virtual}" if each in new and each.startswith("compute") else each for each in decision.targets
    ]
    return replace(decision, targets=in_order(targets), virtual=virtual)
