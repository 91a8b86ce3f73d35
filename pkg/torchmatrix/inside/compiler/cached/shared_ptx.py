"""One run of cicc for several archs.

sm_86 and sm_89 add no instruction to sm_80 that cicc chooses by itself, and nor does sm_75 to sm_70, but for `tanh`
with fast maths. Source code reaches the new ones only through `__CUDA_ARCH__`, and then the passes' texts differ. So
for equal texts the PTX differs only in its `.target` line, and ptxas still makes each arch's own machine code. NVIDIA
promises none of this, so it is used only with the toolkits that tests/integration/test_shared_ptx.py has checked.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Sequence

from .dryrun import Step
from .store import content_of

VOLTA, AMPERE = ("70", "75"), ("80", "86", "89")
CHECKED_TOOLKITS = ("12.1", "12.4", "12.6", "12.8", "13.0", "13.2")

_ARCH = re.compile(r"\bcompute_[0-9]+\b")
_TARGET = re.compile(rb"^\.target sm_[0-9]+\b", re.M)
_COPIED = (".ptx", ".stub.c")


def leaders_of(steps: Sequence[Step], cuda: str) -> dict[int, Step]:
    """By its index, each cicc step that an earlier one can stand in for, and that one."""
    leaders: dict[int, Step] = {}
    firsts: dict[object, Step] = {}
    for index, step in enumerate(steps if ".".join(cuda.split(".")[:2]) in CHECKED_TOOLKITS else ()):
        group = _group_of(step)
        if group and all(file.endswith(_COPIED) for file in step.outputs):
            words = tuple(_ARCH.sub("", word) for word in step.identity)
            first = firsts.setdefault((group, words, *map(content_of, step.inputs)), step)
            if first is not step:
                leaders[index] = first
    return leaders


def copy_outputs(leader: Step, step: Step) -> None:
    for source, file in zip(leader.outputs, step.outputs):
        content = content_of(source)
        if file.endswith(".ptx"):
            content = _TARGET.sub(b".target sm_" + _arch_of(step).encode(), content, count=1)
        Path(file).write_bytes(content)


def _group_of(step: Step) -> tuple[str, ...]:
    groups = [AMPERE] if "-fast-math" in step.argv else [VOLTA, AMPERE]
    return next((group for group in groups if _arch_of(step) in group), ())


def _arch_of(step: Step) -> str:
    is_named = step.program == "cicc" and "-arch" in step.argv
    return step.argv[step.argv.index("-arch") + 1].partition("_")[2] if is_named else ""
