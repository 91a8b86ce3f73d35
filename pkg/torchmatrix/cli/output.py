"""Results go to standard output, and everything else to standard error."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from torchmatrix.errors import TorchmatrixError

if TYPE_CHECKING:
    from torchmatrix.matrix.matrix import Matrix


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, default=os.fspath))


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print aligned columns. Rows are never wrapped or cut, so that an id or a path can be copied."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def warn(text: str) -> None:
    note(f"warning: {text}")


def print_error(error: TorchmatrixError, place: str = "", log: Path | None = None) -> None:
    text = f"{place}: {error}" if place else str(error)
    note("error: " + (text + (f"\nThe whole log is in {log}" if log else "")).replace("\n", "\n  "))


def error_fields(error: TorchmatrixError | None) -> dict[str, str] | None:
    return {"cause": error.cause, "place": error.place, "fix": error.fix} if error else None


def open_matrix(path: Path, *, ignore_lock: bool = False) -> "Matrix":
    """Read the matrix and print all of its warnings, for a command that acts on every combination."""
    from torchmatrix.matrix.matrix import read_matrix

    matrix = read_matrix(path, ignore_lock=ignore_lock)
    for warning in matrix.warnings:
        warn(warning)
    return matrix
