"""Before Volta the threads of a warp ran in step, and old kernels rely on it. Newer archs must not take that away."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Collection

from ...shared.targets import in_order, number
from ..call.command import Command
from ..call.includes import own_texts
from .archs import VOLTA, Decision, Request

_PASCAL = 61
_COMMENT = re.compile(rb"/\*.*?\*/|//[^\n]*", re.S)
_UNSYNCHRONISED = re.compile(rb"\b__(?:shfl(?:_up|_down|_xor)?|ballot|any|all)\s*\(")
_SYNCHRONISED = re.compile(rb"\b__(?:syncwarp|(?:shfl\w*|ballot|any|all)_sync)\b")


def keep_in_step(command: Command, request: Request, decision: Decision, known: Collection[int]) -> Decision:
    """Newer archs are assembled from Pascal's PTX, as the driver would have done with the project's own."""
    asked = list(map(number, request.targets))
    new = [target for target in decision.targets if number(target) >= VOLTA]
    if not asked or max(asked) >= VOLTA or not new or not _relies_on_it(command):
        return decision
    virtual = max(_PASCAL, *asked)
    if (known and virtual not in known) or not all(target[-1].isdigit() for target in new):
        warning = (
            "a kernel seems to rely on the threads of a warp running in step, which this toolkit or these archs "
            "cannot give it, so it may race. Add __syncwarp() and the *_sync intrinsics, or build with CUDA 12"
        )
        return replace(decision, warning=warning)
    targets = [
        f"compute_{virtual}" if each in new and each.startswith("compute") else each for each in decision.targets
    ]
    note = f"; from sm_{VOLTA} they are made from compute_{virtual}, as a kernel seems to need a warp to run in step"
    return replace(decision, targets=in_order(targets), virtual=virtual, note=decision.note + note)


def _relies_on_it(command: Command) -> bool:
    code = _COMMENT.sub(b"", b"\n".join(filter(None, own_texts(command))))
    shares = b"__shared__" in code and re.search(rb"\bvolatile\b(?!\s*\()", code)
    return bool(shares or _UNSYNCHRONISED.search(code)) and not _SYNCHRONISED.search(code)
