"""The further checks on a wheel that was built here: it holds what was planned, and nothing from elsewhere."""

from collections.abc import Iterator, Mapping, Sequence

from torchmatrix.compat.arch import GpuCode, names
from torchmatrix.wheels.audit import Audit
from torchmatrix.wheels.binary import Binary, code_of
from torchmatrix.wheels.manylinux import policy_for

_NEWEST_GLIBC = "2.28"

Compiled = Mapping[str, Sequence[str]]
"""For the SHA-256 of each piece of GPU code that the wrapper saw made, the targets that its command was to have.

Code from the toolkit's own static libraries has none.
"""


def gate_problems(audit: Audit, compiled: Compiled) -> Iterator[str]:
    if excess := policy_for(_NEWEST_GLIBC).excess(audit.binaries):
        yield (
            f"the wheel needs {', '.join(excess)}, which is above manylinux_2_28: a part of it was built "
            "by a compiler other than $CC and $CXX, or links a library of the system"
        )
    for binary in audit.binaries:
        if any(entry.sha256 not in compiled for entry in binary.entries):
            yield (
                f"GPU code in {binary.path} was not compiled by this build: it was downloaded, lay among the "
                "sources, or came from an nvcc other than $CUDA_HOME's. Set the project's switch for building from "
                "source in `build.env`, remove the file, or patch the path of nvcc"
            )
            continue
        held = code_of([entry.target for entry in binary.entries if compiled[entry.sha256]])
        meant = code_of([target for targets in _commands(binary, compiled) for target in targets])
        if held != meant:
            yield f"{binary.path} holds {held}, where {meant} was planned"


def gate_warnings(audit: Audit, compiled: Compiled, planned: GpuCode) -> Iterator[str]:
    """Yield a warning for each binary, or source file within one, that does not run on a planned arch."""
    for binary in audit.binaries:
        parts = [code_of(list(targets)) for targets in _commands(binary, compiled)]
        for code in parts:
            if unserved := " ".join(names(arch for arch in planned.sass if not code.runs_on(arch))):
                subject = f"a part of {binary.path}" if len(parts) > 1 else binary.path
                yield f"{subject} does not run on {unserved}: it holds {code}"


def _commands(binary: Binary, compiled: Compiled) -> list[tuple[str, ...]]:
    """The targets of the commands that made its GPU code, each set once."""
    return sorted({tuple(compiled.get(entry.sha256, ())) for entry in binary.entries} - {()})
