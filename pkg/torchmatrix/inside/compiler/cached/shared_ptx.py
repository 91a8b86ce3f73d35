"""One run of cicc for several archs.

Within each group below, cicc chooses the same instructions. Source code reaches an arch's new ones only through
`__CUDA_ARCH__`, and then the passes' texts differ. So for equal texts the PTX differs only in its `.target` line, and
ptxas still makes each arch's own machine code. The exceptions are a few built-in functions that ask for the arch
themselves. NVIDIA promises none of this, so it is used only with the toolkits that
tests/integration/test_shared_ptx.py has checked.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Iterable, Sequence

from ...shared.cache_entries import Entry
from .dryrun import Step
from .store import content_of

VOLTA, AMPERE = ("70", "75"), ("80", "86", "89")
CHECKED_TOOLKITS = ("12.1", "12.4", "12.6", "12.8", "13.0", "13.2")
DIFFER_WITHIN: dict[tuple[str, ...], list[str]] = {
    VOLTA: ["tanhf"],
    AMPERE: ["sinpif", "cospif", "tgammaf", "__vabsdiffu2", "__vsadu2"],
}
"""The built-in functions whose PTX differs between the archs of a group."""

_ARCH = re.compile(r"\bcompute_[0-9]+\b")
_TARGET = re.compile(rb"^\.target sm_[0-9]+\b", re.M)
# cicc's front end writes the device code that is in use into this file, with the built-in functions that it calls.
_DEVICE_CODE = ".cudafe1.gpu"
_COPIED = (".ptx", ".stub.c", _DEVICE_CODE)


def leaders_of(steps: Sequence[Step], cuda: str) -> dict[int, Step]:
    """By its index, each cicc step that an earlier one may be able to stand in for, and that one."""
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


def serves_its_group(leader: Step) -> bool:
    """Whether the code that this step has compiled calls none of the functions that differ."""
    files = [file for file in map(Path, leader.outputs) if file.name.endswith(_DEVICE_CODE) and file.exists()]
    return bool(files) and not _calls(files[0].read_bytes(), DIFFER_WITHIN[_group_of(leader)])


def shortened(entry: Entry) -> Entry:
    """Of the device code, a cache entry needs only what `serves_its_group` looks for."""
    names = [name for each in DIFFER_WITHIN.values() for name in each]
    return {file: _calls(content, names) if file.endswith(_DEVICE_CODE) else content for file, content in entry.items()}


def copy_outputs(leader: Step, step: Step) -> None:
    for source, file in zip(leader.outputs, step.outputs):
        content = content_of(source)
        if file.endswith(".ptx"):
            content = _TARGET.sub(b".target sm_" + _arch_of(step).encode(), content, count=1)
        Path(file).write_bytes(content)


def _calls(code: bytes, names: Iterable[str]) -> bytes:
    """A longer name that holds one of these counts too, which can only cost time."""
    return b" ".join(name for name in map(str.encode, names) if name in code)


def _group_of(step: Step) -> tuple[str, ...]:
    return next((group for group in DIFFER_WITHIN if _arch_of(step) in group), ())


def _arch_of(step: Step) -> str:
    is_named = step.program == "cicc" and "-arch" in step.argv
    return step.argv[step.argv.index("-arch") + 1].partition("_")[2] if is_named else ""
