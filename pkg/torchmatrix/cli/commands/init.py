"""`torchmatrix init`."""

from pathlib import Path
from typing import Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.output import print_json, warn


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The project's folder.")] = Path(),
    as_json: options.Json = False,
) -> None:
    """Write a matrix.yaml and a noxfile.py for an existing extension. Nothing is overwritten."""
    from torchmatrix.generate.init import start

    started = start(folder)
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
