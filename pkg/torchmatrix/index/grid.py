"""The front page's table of what was built, and how each arch of it was tested."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from torchmatrix.compat.arch import Arch
from torchmatrix.compat.versions import order
from torchmatrix.index.reach import pythons
from torchmatrix.index.record import Published

LEVELS = {
    "native": "tested on a GPU that runs this machine code",
    "ptx": "tested as PTX, compiled by the driver of a newer GPU",
    "compiled": "compiled and audited, but not run on a GPU",
}
_MOST_ROWS = 400


@dataclass(frozen=True)
class Cell:
    level: str
    detail: str


@dataclass(frozen=True)
class Row:
    wheel: Published
    pythons: str
    tests: str
    cells: list[Cell | None]


@dataclass(frozen=True)
class Grid:
    archs: list[str]
    newest: list[Row]
    earlier: list[Row]
    left_out: int
    legend: dict[str, str]


def grid(wheels: Sequence[Published]) -> Grid:
    """`wheels` are in the order of package, torch, CUDA and version."""
    listed = [wheel for _, group in groupby(wheels, lambda wheel: wheel.package) for wheel in reversed(list(group))]
    newest: dict[object, Published] = {}
    for wheel in listed:
        newest.setdefault((wheel.package, wheel.pair, tuple(wheel.pythons)), wheel)
    first = list(newest.values())[:_MOST_ROWS]
    names = {wheel.wheel for wheel in newest.values()}
    latest = sorted((wheel for wheel in listed if wheel.wheel not in names), key=lambda wheel: wheel.rank, reverse=True)
    chosen = {wheel.wheel for wheel in latest[: _MOST_ROWS - len(first)]}
    earlier = [wheel for wheel in listed if wheel.wheel in chosen]
    archs = sorted({arch for wheel in [*first, *earlier] for arch in wheel.sass}, key=Arch.parse)

    def row(wheel: Published) -> Row:
        return Row(wheel, _pythons(wheel), _tests(wheel), [_cell(wheel, arch) for arch in archs])

    return Grid(archs, list(map(row, first)), list(map(row, earlier)), len(wheels) - len(first) - len(earlier), LEVELS)


def _pythons(wheel: Published) -> str:
    served = pythons(wheel, wheel.torch)
    is_a_run = len(served) > 2 and order(served[-1])[-1] - order(served[0])[-1] == len(served) - 1
    return f"{served[0]} to {served[-1]}" if is_a_run else ", ".join(served)


def _cell(wheel: Published, arch: str) -> Cell | None:
    if arch not in wheel.sass:
        return None
    level = wheel.evidence.get(arch, "compiled")
    runs = [run for run in wheel.runs if (run.status, run.arch, run.level) == ("passed", arch, level)]
    return Cell(level, "; ".join([LEVELS[level], *(f"{run.gpu}, {run.id}, {run.time[:10]}" for run in runs)]))


def _tests(wheel: Published) -> str:
    passed = [run for run in wheel.runs if run.status == "passed"]
    if gpus := sorted({run.gpu for run in passed if run.gpu}):
        return f"passed on {', '.join(gpus)}"
    if passed:
        return "passed with no GPU"
    return "all skipped" if any(run.status == "skipped" for run in wheel.runs) else "none run"
