"""A Python of the user's own: what it has, as `inside.probe` reports it."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from torchmatrix.compat.arch import Arch
from torchmatrix.errors import BadInput, MachineLacks
from torchmatrix.host import process
from torchmatrix.host.cache import scratch_folder
from torchmatrix.inside.shared.build_choice import Torch
from torchmatrix.inside.shared.layout import LAUNCHER
from torchmatrix.inside.shared.messages import Request, ResultT, read_message, result_file, write_message
from torchmatrix.inside.shared.probing import ProbeRequest, PythonFacts

_PATIENCE = 300


class NoAnswer(MachineLacks):
    def __init__(self, python: Path, said: str) -> None:
        super().__init__(f"{python} did not answer: {said}", "It must be a working CPython, 3.7 or later.")
        self.said = said


@dataclass(frozen=True)
class Gpu:
    name: str
    arch: Arch


@dataclass(frozen=True)
class Interpreter(PythonFacts):
    """A user's Python, together with its torch and its machine's GPUs."""

    gpus: list[Gpu] = field(default_factory=list)
    driver: str | None = None
    driver_cuda: str | None = None
    """The newest CUDA that the driver was made for."""
    torch: str | None = None
    """torch's version, with its label (like +cu124) if it has one."""
    cuda: str | None = None
    cxx11_abi: bool | None = None
    torch_error: str | None = None
    """Why a torch that is installed cannot be imported."""
    torch_site: str | None = None
    """The folder that holds the torch package."""

    @property
    def torch_release(self) -> str | None:
        return self.torch and self.torch.partition("+")[0]

    @property
    def cuda_release(self) -> str | None:
        return self.cuda and ".".join(self.cuda.split(".")[:2])

    @property
    def torch_build(self) -> Torch | None:
        """Its torch, as a merged wheel sees it."""
        return Torch(self.torch_release, self.cuda_release, bool(self.cxx11_abi)) if self.torch_release else None

    @property
    def full_python(self) -> str:
        return self.markers.get("python_full_version", self.python)

    def cuda_torch(self) -> tuple[str, str]:
        """Its CUDA and torch versions. Raises unless it has a working CUDA build of torch."""
        if self.torch_release is None:
            cause = f"its torch is broken: {self.torch_error}" if self.torch_error else "it has no torch"
            raise MachineLacks(cause, "Install torch there first, or name another --python.", place=self.executable)
        if self.cuda_release is None:
            cause = f"its torch {self.torch} was built without CUDA"
            raise MachineLacks(cause, "Install a CUDA build of torch there first.", place=self.executable)
        return self.cuda_release, self.torch_release


def find_python(named: str | None) -> Path:
    """Find the Python that a path, a command or an environment's folder names.

    The default is the active environment, or else `python3` on PATH.
    """
    active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    wanted = os.path.expanduser(named or active or "python3")
    found = shutil.which(os.path.join(wanted, "bin/python") if os.path.isdir(wanted) else wanted)
    if found is None:
        raise BadInput(f"{wanted} is not a Python interpreter", "Give --python one, like .venv/bin/python.")
    return Path(found).absolute()


def probe_interpreter(python: Path) -> Interpreter:
    crash = None
    try:
        found = ask(python, ProbeRequest())
    except NoAnswer as error:
        # Importing a broken torch can crash the process, so ask again without importing it.
        found, crash = ask(python, ProbeRequest(with_torch=False)), f"importing it ends Python: {error.said}"
    return Interpreter(
        **vars(found.python),
        gpus=[Gpu(gpu.name, Arch.parse(gpu.arch)) for gpu in found.machine.gpus],
        driver=found.machine.driver,
        driver_cuda=found.machine.driver_cuda,
        torch=found.torch.version,
        cuda=found.torch.cuda,
        cxx11_abi=found.torch.cxx11_abi,
        torch_error=crash or found.torch.error,
        torch_site=found.torch.site,
    )


def ask(python: Path, request: Request[ResultT], log: process.Log = process.discard) -> ResultT:
    """Run a step of `inside` as the user would run Python: with their variables, and no toolchain."""
    with scratch_folder() as scratch:
        write_message(file := str(scratch / "request.json"), request)
        finished = process.run([python, "-B", LAUNCHER, request.module, file], log, cwd=scratch, timeout=_PATIENCE)
        if finished.code or not os.path.exists(result_file(file)):
            ending = f"signal {-finished.code}" if finished.code < 0 else f"exit code {finished.code}"
            raise NoAnswer(python, finished.tail.rpartition("\n")[2] or ending)
        result: ResultT = read_message(result_file(file))
        return result
