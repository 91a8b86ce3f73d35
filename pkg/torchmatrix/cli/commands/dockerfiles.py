"""`torchmatrix dockerfiles`."""

from typing import Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.output import open_matrix, print_json
from torchmatrix.errors import CheckFailed


def dockerfiles(
    check: Annotated[bool, typer.Option("--check", help="Write nothing, and fail if they are stale.")] = False,
    matrix_file: options.MatrixFile = options.MATRIX,
    as_json: options.Json = False,
) -> None:
    """Write one Dockerfile for each combination into docker/, beside the matrix."""
    from torchmatrix.generate.dockerfiles import dockerfile_changes
    from torchmatrix.pipeline.project import open_project

    matrix = open_matrix(matrix_file)
    folder = matrix.folder / "docker"
    changes = dockerfile_changes(open_project(matrix), folder)
    if check and (stale := [*changes.write, *changes.remove]):
        cause = f"these are out of date: {', '.join(path.name for path in stale)}"
        raise CheckFailed(cause, "Run `torchmatrix dockerfiles`.", place=str(folder))
    changes.apply()
    if as_json:
        print_json({"written": list(changes.write), "removed": changes.remove})
    else:
        print(f"{folder} is up to date: {len(changes.write)} written, {len(changes.remove)} removed.")
