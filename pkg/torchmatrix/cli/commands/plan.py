"""`torchmatrix plan`."""

from typing import TYPE_CHECKING

from torchmatrix.cli import options
from torchmatrix.cli.groups import Selected
from torchmatrix.cli.output import print_json, print_table

if TYPE_CHECKING:
    from torchmatrix.matrix.combination import Combination


def plan(
    selected: Selected,
    as_json: options.Json = False,
) -> None:
    """Check the matrix and show its combinations, offline."""
    matrix, chosen = selected.open()
    if as_json:
        print_json({"combinations": list(map(_fields, chosen)), "warnings": matrix.warnings_for(chosen)})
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
