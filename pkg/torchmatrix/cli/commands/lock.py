"""`torchmatrix lock`."""

from dataclasses import asdict
from typing import Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.output import open_matrix, print_json, warn


def lock(
    upgrade: Annotated[bool, typer.Option("--upgrade", help="Resolve everything anew.")] = False,
    pull: options.Pull = options.PullPolicy.missing,
    matrix_file: options.MatrixFile = options.MATRIX,
    as_json: options.Json = False,
) -> None:
    """Pin image digests, and every package by version and hash."""
    from torchmatrix.cli.progress import show_progress
    from torchmatrix.pipeline.lock import Locking

    matrix = open_matrix(matrix_file, ignore_lock=upgrade)
    with show_progress() as progress:
        locking = Locking(matrix, progress, ask_registries=pull != options.PullPolicy.never)
        written = locking.write()
    by_reason: dict[tuple[str, str], list[str]] = {}
    for item in locking.unresolved:
        by_reason.setdefault((item.part, item.reason), []).append(item.id)
    for (part, reason), ids in by_reason.items():
        warn(f"{part} is not pinned for {', '.join(ids)}: {reason}")
    if as_json:
        print_json({"lock": matrix.lock_path, "unresolved": list(map(asdict, locking.unresolved))})
    else:
        packages = {name for pinned in written.sets.values() for name in pinned.packages}
        print(f"{matrix.lock_path} pins {len(packages)} packages and {len(written.images)} images.")
