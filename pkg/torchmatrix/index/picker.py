"""The data of the front page. What runs on each GPU is worked out here, so that the page's script only filters."""

from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from torchmatrix.compat import facts
from torchmatrix.compat.arch import Arch
from torchmatrix.compat.running import serving_code
from torchmatrix.compat.versions import cuda_tag, order
from torchmatrix.host.network import TORCH_INDEX
from torchmatrix.index.record import Published
from torchmatrix.wheels.tags import admits, allows

_LEVELS = {
    "native": "tested on a GPU that runs this machine code",
    "ptx": "tested as PTX, compiled by the driver of a newer GPU",
    "compiled": "compiled and audited, but not run on a GPU",
}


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
    legend: dict[str, str]


def picker_data(wheels: Sequence[Published]) -> dict[str, object]:
    gpus = _gpus(wheels)
    return {
        "gpus": [{"arch": str(arch), "family": family, "names": names} for arch, (family, names) in gpus.items()],
        "wheels": [_choice(wheel, list(gpus)) for wheel in sorted(wheels, key=lambda wheel: wheel.rank, reverse=True)],
    }


def grid(wheels: Sequence[Published]) -> Grid:
    archs = sorted({arch for wheel in wheels for arch in wheel.sass}, key=Arch.parse)
    rows = [
        Row(wheel, ", ".join(wheel.pythons), _tests(wheel), [_cell(wheel, arch) for arch in archs])
        for wheel in reversed(wheels)
    ]
    rows.sort(key=lambda row: row.wheel.package)
    # Within a combination the newest comes first.
    newest: dict[object, Row] = {}
    for row in rows:
        newest.setdefault((row.wheel.package, row.wheel.pair, row.pythons), row)
    shown = {row.wheel.wheel for row in newest.values()}
    return Grid(archs, list(newest.values()), [row for row in rows if row.wheel.wheel not in shown], _LEVELS)


def _choice(wheel: Published, gpus: Sequence[Arch]) -> dict[str, object]:
    build = facts.builds().get((wheel.torch, wheel.cuda))
    return {
        "package": wheel.package,
        "release": Version(wheel.package_version).public,
        "version": wheel.package_version,
        "torch": wheel.torch,
        "cuda": wheel.cuda,
        "pair": wheel.pair,
        "url": wheel.url,
        "sha256": wheel.sha256,
        "pythons": _pythons(wheel),
        "torchIndex": None if build and build.on_pypi else f"{TORCH_INDEX}/{cuda_tag(wheel.cuda)}",
        "needs": _needs(wheel, wheel.driver),
        "gpus": {str(gpu): support for gpu in gpus if (support := _on_gpu(wheel, gpu))},
    }


def _pythons(wheel: Published) -> list[str]:
    """The Python versions that the wheel's tags allow and its torch supports."""
    release = facts.releases().get(wheel.torch)
    span = (
        range(order(release.python_min)[1], order(release.python_max)[1] + 1) if release and release.python_max else ()
    )
    admitted = {f"3.{minor}" for minor in span if admits(wheel.tags, f"3.{minor}")}
    return sorted({*wheel.pythons, *(each for each in admitted if allows(wheel.requires_python, each))}, key=order)


def _on_gpu(wheel: Published, gpu: Arch) -> str | None:
    build = facts.builds().get((wheel.torch, wheel.cuda))
    if (serving := serving_code(wheel.code, gpu)) is None or (build and build.code and not build.code.runs_on(gpu)):
        return None
    arch, kind = serving
    if kind == "ptx":
        needs = _needs(wheel, wheel.driver_for_ptx)
        return f"The driver compiles its {arch} PTX for this GPU at the first launch. {needs}"
    level = wheel.evidence.get(str(arch), "compiled")
    return f"This GPU runs its {arch} code, which was {_LEVELS[level]}. {_needs(wheel, wheel.driver)}"


def _needs(wheel: Published, driver: str | None) -> str:
    return f"It needs Linux x86_64 with glibc {wheel.glibc}{f' and driver {driver}' if driver else ''} or newer."


def _gpus(wheels: Sequence[Published]) -> dict[Arch, tuple[str, list[str]]]:
    """The family and cards of each arch, newest first. Archs with no wheel are listed so that the page can say so."""
    gpus: dict[Arch, tuple[str, list[str]]] = {
        Arch(arch.major, arch.minor): ("", []) for wheel in wheels for arch in wheel.code.sass
    }
    for gpu in facts.gpus():
        if gpu.family:
            gpus[gpu.arch] = (gpu.family, [*gpus.get(gpu.arch, ("", []))[1], gpu.name])
    return dict(sorted(gpus.items(), reverse=True))


def _cell(wheel: Published, arch: str) -> Cell | None:
    if arch not in wheel.sass:
        return None
    level = wheel.evidence.get(arch, "compiled")
    runs = [run for run in wheel.runs if (run.status, run.arch, run.level) == ("passed", arch, level)]
    return Cell(level, "; ".join([_LEVELS[level], *(f"{run.gpu}, {run.id}, {run.time[:10]}" for run in runs)]))


def _tests(wheel: Published) -> str:
    passed = [run for run in wheel.runs if run.status == "passed"]
    if gpus := sorted({run.gpu for run in passed if run.gpu}):
        return f"passed on {', '.join(gpus)}"
    if passed:
        return "passed with no GPU"
    return "all skipped" if any(run.status == "skipped" for run in wheel.runs) else "none run"
