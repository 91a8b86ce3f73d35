"""A Python of the user's own: what it has, as `inside.probe` reports it."""

import json
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torchmatrix import process
from torchmatrix.cache import scratch_folder
from torchmatrix.compat.arch import Arch
from torchmatrix.engines.steps import LAUNCHER
from torchmatrix.errors import BadInput, MachineLacks

_PATIENCE = 300


@dataclass(frozen=True)
class Gpu:
    name: str
    arch: Arch


@dataclass(frozen=True)
class Interpreter:
    executable: str
    python: str
    abi: str
    glibc: str | None
    sites: list[str]
    has_headers: bool
    gpus: list[Gpu] = field(default_factory=list)
    driver: str | None = None
    driver_cuda: str | None = None
    """The newest CUDA that the driver was made for."""
    torch: str | None = None
    """With its label, if it has one."""
    cuda: str | None = None
    cxx11_abi: bool | None = None
    torch_error: str | None = None
    """Why a torch that is installed cannot be imported."""


def find_python(named: str | None) -> Path:
    """An interpreter, a command or an environment's folder. Default: the active environment, else `python3` on PATH."""
    active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    wanted = os.path.expanduser(named or active or "python3")
    found = shutil.which(os.path.join(wanted, "bin/python") if os.path.isdir(wanted) else wanted)
    if found is None:
        raise BadInput(f"{wanted} is not a Python interpreter", "Give --python one, like .venv/bin/python.")
    return Path(found).absolute()


def probe_interpreter(python: Path) -> Interpreter:
    facts = ask(python, "probe", {})
    return Interpreter(**{**facts, "gpus": [Gpu(gpu["name"], Arch.parse(gpu["arch"])) for gpu in facts["gpus"]]})


def ask(python: Path, module: str, job: Mapping[str, object]) -> dict[str, Any]:
    """Run a module of `inside` as the user would run Python: with their variables, and no toolchain."""
    with scratch_folder() as scratch:
        (scratch / "job.json").write_text(json.dumps({"work": str(scratch), **job}))
        finished = process.run([python, "-B", LAUNCHER, module, scratch / "job.json"], cwd=scratch, timeout=_PATIENCE)
        if finished.code or not (scratch / "job.result.json").exists():
            said = finished.tail.rpartition("\n")[2] or f"exit code {finished.code}"
            raise MachineLacks(f"{python} did not answer: {said}", "It must be a working CPython, 3.7 or later.")
        return dict(json.loads((scratch / "job.result.json").read_text()))
