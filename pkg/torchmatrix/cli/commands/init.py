"""`torchmatrix init`."""

from pathlib import Path
from typing import Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.output import print_json, warn
from torchmatrix.errors import TorchmatrixError


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The project's folder.")] = Path(),
    python: options.Python = None,
    as_json: options.Json = False,
) -> None:
    """Write a matrix.yaml and a noxfile.py for an existing extension and your torch. Nothing is overwritten."""
    from torchmatrix.generate.init import start
    from torchmatrix.interpreter.probe import find_python, probe_interpreter

    try:
        installed = probe_interpreter(find_python(python))
    except TorchmatrixError:
        if python:
            raise
        installed = None
    started = start(folder, installed)
    for warning in started.warnings:
        warn(warning)
    if as_json:
        packages = [{"name": package.name, "subdirectory": package.subdirectory} for package in started.packages]
        print_json(
            {"written": started.written, "packages": packages, "tests": started.tests, "warnings": started.warnings}
        )
        return
    for package in started.packages:
        print(f"Found {package.name} in {package.subdirectory}")
    print(f"Wrote {' and '.join(map(str, started.written))}.")
    where = "" if folder == Path() else " in that folder"
    print(f"Next, run `torchmatrix build{' --test' if started.tests else ''}`{where}.")
