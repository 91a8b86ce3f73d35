"""The commands on the matrix itself: plan, schema, lock, dockerfiles."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.output import open_matrix, print_json, print_table, warn
from torchmatrix.errors import CheckFailed

if TYPE_CHECKING:
    from torchmatrix.matrix.combination import Combination


def plan(
    selectors: options.Selectors = None,
    everything: options.All = False,
    shard: options.Shard = None,
    matrix_file: options.MatrixFile = options.MATRIX,
    as_json: options.Json = False,
) -> None:
    """Check the matrix and show its combinations, offline."""
    matrix = open_matrix(matrix_file)
    chosen = matrix.select(selectors or [], everything=everything, part=shard)
    if as_json:
        print_json({"combinations": list(map(_fields, chosen)), "warnings": matrix.warnings})
        return
    rows = [["combination", "archs", "gcc", "image"]]
    for each in chosen:
        archs = " ".join(arch.number + "+PTX" * (arch in each.code.ptx) for arch in each.code.sass)
        added = "" if each.image.serves else " (Python and torch added)"
        rows.append([each.id, archs, str(each.gcc), each.image.reference + added])
    print_table(rows)
    dropped = [line for each in chosen for line in _dropped(each)]
    if dropped:
        print("\nDropped from `archs`:", *dropped, sep="\n  ")
    if len(chosen) < len(matrix.combinations):
        print(f"\n{len(chosen)} of {len(matrix.combinations)} combinations; --all shows every one.")


def schema() -> None:
    """Print the JSON Schema of matrix.yaml, for editors."""
    from torchmatrix.matrix.settings import json_schema

    print_json(json_schema())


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


def dockerfiles(
    check: Annotated[bool, typer.Option("--check", help="Write nothing, and fail if they are stale.")] = False,
    matrix_file: options.MatrixFile = options.MATRIX,
    as_json: options.Json = False,
) -> None:
    """Write one Dockerfile for each combination into docker/, beside the matrix."""
    from torchmatrix.pipeline.dockerfiles import dockerfile_changes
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


def _fields(combination: "Combination") -> dict[str, object]:
    return {
        "id": combination.id,
        "cuda": combination.cuda,
        "torch": combination.torch,
        "python": combination.python,
        "archs": list(map(str, combination.code.sass)),
        "ptx": list(map(str, combination.code.ptx)),
        "dropped": {str(arch): reason for arch, reason in combination.dropped},
        "gcc": combination.gcc,
        "image": combination.image.reference,
    }


def _dropped(combination: "Combination") -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for arch, reason in combination.dropped:
        by_reason.setdefault(reason, []).append(str(arch))
    return [f"{combination.id}: {' '.join(archs)}: {reason}" for reason, archs in by_reason.items()]
