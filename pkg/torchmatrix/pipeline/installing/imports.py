"""After an installation: that its modules import, and that they are the ones just installed."""

import io
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from torchmatrix.diagnose.explain import explain
from torchmatrix.errors import CheckFailed
from torchmatrix.inside.shared.probing import ImportRequest, ImportResult
from torchmatrix.interpreter.plan import Plan
from torchmatrix.interpreter.probe import Interpreter, NoAnswer, ask

NEEDS_GPU = re.compile(r"no NVIDIA driver|No CUDA GPUs are available|libcuda\.so\.1: cannot open")


def check_import(interpreter: Interpreter, plan: Plan, warn: Callable[[str], None], home: Path | None = None) -> Plan:
    """Returns the plan with only the modules that were shown to import.

    `home` is where the modules are, if not in the environment.
    """
    home = (home or Path(interpreter.target)).resolve()
    lines: list[str] = []
    try:
        answer = ask(Path(interpreter.executable), ImportRequest(plan.modules), lines.append)
    except NoAnswer as crash:
        answer = ImportResult(failed=", ".join(plan.modules), error=f"Python ended: {crash.said}")
    # A cluster's login node and an image's build have no GPU, and install for machines that have one.
    if answer.failed and not interpreter.gpus and NEEDS_GPU.search(answer.error):
        warn(f"`import {answer.failed}` needs a GPU, and there is none here, so it could not be checked")
        others = [module for module in plan.modules if module not in answer.failed.split(", ")]
        return check_import(interpreter, replace(plan, modules=others), warn, home)
    if answer.failed:
        found = explain(io.BytesIO("\n".join(lines).encode()))
        fix = found.fix or f"Install what it lacks, or run `torchmatrix doctor {plan.own[0].name}`."
        raise CheckFailed(f"it is installed, but `import {answer.failed}` fails: {answer.error}", fix)
    for module, places in answer.places.items():
        if places and not any(Path(place).resolve().is_relative_to(home) for place in places):
            fix = "Take that folder off PYTHONPATH, or uninstall the copy in it."
            raise CheckFailed(f"it is installed, but `import {module}` finds {places[0]} first", fix)
    return plan
