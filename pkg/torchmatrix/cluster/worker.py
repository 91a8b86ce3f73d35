"""What a Dask worker runs: one compiler step, with the build's pinned compilers from the worker's own cache."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.engines.local import check_machine, linked_cuda_home
from torchmatrix.host.process import discard
from torchmatrix.inside.shared import remote
from torchmatrix.inside.shared.cache_entries import MESSAGES
from torchmatrix.matrix.lockfile import Pins
from torchmatrix.packages.conda import conda_prefix


@dataclass(frozen=True)
class Compilers:
    gcc: Pins
    cuda: Pins


@dataclass(frozen=True)
class Made:
    result: bytes
    """It is empty if the compiler failed. The host then runs it again, since the fault may be this machine's."""
    cpu_seconds: float


def run_step(compilers: Compilers, packed: bytes) -> Made:
    check_machine()
    gcc = conda_prefix("compilers", compilers.gcc, discard)
    cuda = linked_cuda_home(compilers.cuda, [], discard, libraries=False)
    step, inputs = remote.unpack_step(packed)
    with tempfile.TemporaryDirectory(prefix="torchmatrix-") as scratch, tempfile.TemporaryFile() as messages:

        def here(text: str) -> str:
            text = text.replace(remote.SCRATCH, scratch)
            return text.replace(remote.COMPILERS, str(gcc)).replace(remote.CUDA, str(cuda))

        for name, content in inputs.items():
            Path(scratch, name).write_bytes(content)
        variables = {name: here(value) for name, value in step.variables.items()}
        variables |= {"PATH": f"{cuda}/bin:{cuda}/nvvm/bin:{gcc}/bin:{os.defpath}", "TMPDIR": scratch}
        argv = list(map(here, step.argv))
        compiler = subprocess.Popen(
            argv, cwd=scratch, env=variables, stdin=subprocess.DEVNULL, stdout=messages, stderr=messages
        )
        # Unlike the totals of a process's children, this leaves out the worker's other steps.
        _, compiler.returncode, usage = os.wait4(compiler.pid, 0)
        messages.seek(0)
        outputs = {name: file.read_bytes() for name in step.outputs if (file := Path(scratch, name)).exists()}
        result = b"" if compiler.returncode else remote.pack_result({MESSAGES: messages.read(), **outputs})
    return Made(result, usage.ru_utime + usage.ru_stime)
