"""`torchmatrix update`."""

from dataclasses import asdict
from typing import Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.output import note, open_matrix, print_json, warn


def update(
    write: Annotated[bool, typer.Option("--write", help="Add the rows to the matrix file.")] = False,
    pull: options.Pull = options.PullPolicy.missing,
    matrix_file: options.MatrixFile = options.MATRIX,
    as_json: options.Json = False,
) -> None:
    """Look for newer releases of torch and their images, and propose rows for them."""
    from torchmatrix.generate.matrix_rows import add_rows
    from torchmatrix.generate.update import propose

    matrix = open_matrix(matrix_file)
    proposal = propose(matrix, ask_registry=pull != options.PullPolicy.never)
    for warning in proposal.warnings:
        warn(warning)
    if written := write and bool(proposal.rows):
        add_rows(matrix, [row.text for row in proposal.rows])
    if as_json:
        print_json(asdict(proposal) | {"written": written})
        return
    for row in proposal.rows:
        print(f"- {row.text}")
    if not proposal.rows:
        note(f"There is no row to propose after torch {proposal.newest}.")
    elif written:
        note(f"These are now in {matrix.path}. Run `torchmatrix lock`, and build them.")
    else:
        note(f"Add these to `combinations` in {matrix.path}, or run this again with --write.")
