"""The further checks on a wheel that was built here: it holds what was planned, and nothing from elsewhere."""

from collections.abc import Iterator, Mapping, Sequence

from torchmatrix.compat.arch import GpuCode, names
from torchmatrix.wheels.audit import Audit
from torchmatrix.wheels.binary import Binary, code_of
from torchmatrix.wheels.manylinux import policy_for

_NEWEST_GLIBC = "2.28"

Compiled = Mapping[str, Sequence[str]]
"""For the SHA-256 of each piece of GPU code that the wrapper saw made, the targets that its command was to have."""


def gate_problems(audit: Audit, compiled: Compiled) -> Iterator[str]:
    if excess := policy_for(_NEWEST_GLIBC).excess(audit.binaries):
        yield (
            f"the wheel needs {', '.join(excess)}, which is above manylinux_2_28: a part of it was built "
            "by a compiler other than $CC and $CXX, or links a library of the system"
        )
    for binary in _with_gpu_code(audit):
        seen = [entry for entry in binary.entries if entry.sha256 in compiled]
        held = code_of([entry.target for entry in seen])
        meant = code_of([target for entry in seen for target in compiled[entry.sha256]])
        if not seen:
            yield (
                f"the GPU code of {binary.path} was not compiled by this build: it was downloaded, or lay among "
                "the sources. Set the project's switch for building from source in `build.env`, or remove the file"
            )
        elif held != meant:
            yield f"{binary.path} holds {held}, where {meant} was planned"


def gate_warnings(audit: Audit, compiled: Compiled, planned: GpuCode) -> Iterator[str]:
    for binary in _with_gpu_code(audit):
        if unserved := [arch for arch in planned.sass if not binary.code.runs_on(arch)]:
            yield f"{binary.path} does not run on {' '.join(names(unserved))}: it holds {binary.code}"
        if any(entry.sha256 not in compiled for entry in binary.entries):
            yield f"{binary.path} also holds GPU code that this build did not compile, from a library linked into it"


def _with_gpu_code(audit: Audit) -> list[Binary]:
    return [binary for binary in audit.binaries if binary.entries]
