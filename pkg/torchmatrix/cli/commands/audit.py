"""`torchmatrix audit`."""

from pathlib import Path
from typing import Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.output import print_json, print_table


def audit(
    wheel: Annotated[Path, typer.Argument(metavar="WHEEL", help="Anyone's wheel.")],
    python: options.Python = None,
    as_json: options.Json = False,
) -> None:
    """Show what a wheel holds and needs, without importing it; with --python, whether it fits that torch."""
    from torchmatrix.compat.arch import names
    from torchmatrix.engines.interpreter import ask, find_python
    from torchmatrix.wheels.audit import audit_wheel
    from torchmatrix.wheels.linkage import linkage_problems, linkage_question
    from torchmatrix.wheels.wheel import unpacked

    with unpacked(wheel) as contents:
        found = audit_wheel(contents)
    problems = list(found.problems)
    if python:
        problems += linkage_problems(
            ask(find_python(python), "linkage", {"binaries": linkage_question(found.binaries)})
        )
    needed = sorted({name for binary in found.binaries for name in binary.needed})
    sass, ptx = names(found.code.sass), names(found.code.ptx)
    if as_json:
        fields = {"sass": sass, "ptx": ptx, "glibc": found.glibc, "libraries": needed, "problems": problems}
        print_json({"ok": not problems, **fields})
    else:
        facts = {"machine code": sass, "PTX": ptx, "glibc": [found.glibc or "unknown"], "libraries": needed}
        rows = [[name, " ".join(values) or "none"] for name, values in facts.items()]
        print_table(rows + ([["problem", problem] for problem in problems] or [["problems", "none"]]))
    raise typer.Exit(1 if problems else 0)
