"""Carry out a plan, with the uv that comes with this tool: the environment needs no pip of its own."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from torchmatrix.errors import MachineLacks
from torchmatrix.host import process
from torchmatrix.host.cache import scratch_folder
from torchmatrix.host.waiting import waiting_for
from torchmatrix.interpreter.plan import Plan
from torchmatrix.interpreter.probe import Interpreter
from torchmatrix.interpreter.resolution import AFTER_FAILED_BUILD
from torchmatrix.packages.pypi import failed_build, run_uv

_OVERRIDES = ("PIP_BREAK_SYSTEM_PACKAGES", "UV_BREAK_SYSTEM_PACKAGES")


def check_open(interpreter: Interpreter) -> None:
    """Raise unless packages can be installed into this interpreter. Call it before building or downloading."""
    venv = "Name a virtual environment with --python; one made with --system-site-packages sees this torch."
    if interpreter.is_managed and not any(
        os.environ.get(name, "").lower() in ("1", "true", "yes") for name in _OVERRIDES
    ):
        cause = "the system's package manager owns this Python"
        raise MachineLacks(cause, f"{venv} Or set PIP_BREAK_SYSTEM_PACKAGES=1.", place=interpreter.executable)
    target = Path(interpreter.target)
    if not os.access(next(folder for folder in (target, *target.parents) if folder.exists()), os.W_OK):
        raise MachineLacks(f"you cannot write to {target}", venv, place=interpreter.executable)


def apply_plan(interpreter: Interpreter, plan: Plan) -> None:
    """Install the dependencies and then the wheels. uv fetches all the dependencies before it changes any."""
    if plan.dependencies:
        install_exactly(interpreter, [change.pin for change in plan.dependencies])
    if not plan.files:
        return
    with scratch_folder() as scratch:
        for file in plan.files:
            shutil.copyfile(file, scratch / file.name)
        # The wheels are installed by name, because `pip freeze` would otherwise list a temporary path.
        found = ["--no-index", "--no-cache", "--find-links", str(scratch), "--reinstall"]
        install_exactly(interpreter, [change.pin for change in plan.own], *found)


def install_exactly(interpreter: Interpreter, pins: Sequence[str], *flags: str) -> None:
    command = ["pip", "install", "--python", interpreter.executable, "--no-deps", "--link-mode", "copy", "--quiet"]
    command += ["--break-system-packages"] if interpreter.is_managed else []
    with scratch_folder() as scratch, waiting_for(lambda: f"the installation of {', '.join(pins)}"):
        finished = run_uv([*command, *flags, "--", *pins], process.discard, scratch)
    if finished.code:
        build = failed_build(finished)
        cause = f"cannot install {', '.join(pins)}: {build or finished.tail}"
        fix = AFTER_FAILED_BUILD if build else "Check the network, and run this again."
        raise MachineLacks(cause, fix, place=interpreter.executable)
