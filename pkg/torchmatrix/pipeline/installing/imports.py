"""After an installation: that its modules import, and that they are the ones just installed."""

import io
from pathlib import Path

from torchmatrix.diagnose.explain import explain
from torchmatrix.errors import CheckFailed
from torchmatrix.inside.shared.probing import ImportRequest, ImportResult
from torchmatrix.interpreter.plan import Plan
from torchmatrix.interpreter.probe import Interpreter, NoAnswer, ask


def check_import(interpreter: Interpreter, plan: Plan, home: Path | None = None) -> None:
    """`home` is where the modules are, if not in the environment."""
    home = (home or Path(interpreter.target)).resolve()
    lines: list[str] = []
    try:
        answer = ask(Path(interpreter.executable), ImportRequest(plan.modules), lines.append)
    except NoAnswer as crash:
        answer = ImportResult(failed=", ".join(plan.modules), error=f"Python ended: {crash.said}")
    if answer.failed:
        found = explain(io.BytesIO("\n".join(lines).encode()))
        fix = found.fix or f"Install what it lacks, or run `torchmatrix doctor {plan.own[0].name}`."
        raise CheckFailed(f"it is installed, but `import {answer.failed}` fails: {answer.error}", fix)
    for module, places in answer.places.items():
        if places and not any(Path(place).resolve().is_relative_to(home) for place in places):
            fix = "Take that folder off PYTHONPATH, or uninstall the copy in it."
            raise CheckFailed(f"it is installed, but `import {module}` finds {places[0]} first", fix)
