"""`torchmatrix explain`."""

import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.output import print_json, print_table
from torchmatrix.errors import BadInput


def explain(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="A build, import or run log; - for standard input.")],
    as_json: options.Json = False,
) -> None:
    """Name the root cause in a log, the line that shows it, and the fix."""
    from torchmatrix.diagnose import explain as explaining
    from torchmatrix.diagnose.secrets import without_secrets

    try:
        with sys.stdin.buffer if str(log) == "-" else log.open("rb") as stream:
            found = explaining.explain(stream)
    except OSError as error:
        raise BadInput(f"cannot read it: {error.strerror}", "Name a log file, or `-`.", place=str(log)) from error
    found = replace(found, evidence=without_secrets(found.evidence), fix=without_secrets(found.fix))
    if as_json:
        print_json(asdict(found))
        return
    rows = [["cause", found.cause or "none that is known"], [f"line {found.line}", found.evidence], ["fix", found.fix]]
    print_table([row for row in rows if row[1]])
