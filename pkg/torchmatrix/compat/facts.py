"""The bundled tables. `None` and empty values mean unknown."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from torchmatrix.compat.arch import Arch, GpuCode
from torchmatrix.compat.versions import order


@dataclass(frozen=True)
class Toolkit:
    cuda: str
    gcc_min: int | None
    gcc_max: int
    cxx_max: int
    driver: str
    driver_same_major: str | None
    redist: str | None
    """The release of NVIDIA's redistributable archives to take it from, where conda-forge does not have it."""
    archs: tuple[Arch, ...]


@dataclass(frozen=True)
class Release:
    torch: str
    python_min: str
    python_max: str | None
    cxx_default: int | None
    cxx_min: int | None
    gcc_min: str | None
    numpy: str
    """A version specifier, empty when any will do. So is `setuptools`."""
    setuptools: str
    accepted_archs: tuple[Arch, ...]


@dataclass(frozen=True)
class Build:
    torch: str
    cuda: str
    on_pypi: bool
    cxx11_abi: bool | None
    glibc: str | None
    code: GpuCode


@dataclass(frozen=True)
class Image:
    tag: str
    torch: str
    cuda: str
    python: str | None
    family: str


@dataclass(frozen=True)
class Gpu:
    name: str
    arch: Arch
    family: str


@cache
def toolkits() -> Mapping[str, Toolkit]:
    """By CUDA version, oldest first."""
    return {
        row["cuda"]: Toolkit(
            row["cuda"],
            _number(row["gcc_min"]),
            int(row["gcc_max"]),
            int(row["cxx_max"]),
            row["driver"],
            row["driver_same_major"] or None,
            row["redist"] or None,
            _code(row["archs"]).sass,
        )
        for row in _rows("toolkits")
    }


def release_of(torch: str | None) -> Release | None:
    """A nightly, a build from source and a repackaging go by the release that they are named after."""
    return releases().get(".".join(map(str, order(torch or "")[:3])))


@cache
def releases() -> Mapping[str, Release]:
    """By torch version, oldest first."""
    return {
        row["torch"]: Release(
            row["torch"],
            row["python_min"],
            row["python_max"] or None,
            _number(row["cxx_default"]),
            _number(row["cxx_min"]),
            row["gcc_min"] or None,
            row["numpy"],
            row["setuptools"],
            _code(row["accepted_archs"]).sass,
        )
        for row in _rows("releases")
    }


@cache
def builds() -> Mapping[tuple[str, str], Build]:
    """By torch and CUDA version."""
    return {
        (row["torch"], row["cuda"]): Build(
            row["torch"],
            row["cuda"],
            row["on_pypi"] == "yes",
            {"yes": True, "no": False}.get(row["cxx11_abi"]),
            row["glibc"] or None,
            _code(row["archs"]),
        )
        for row in _rows("builds")
    }


@cache
def images() -> Mapping[tuple[str, str], Image]:
    """The official devel images, by torch and CUDA version."""
    return {
        (row["torch"], row["cuda"]): Image(row["tag"], row["torch"], row["cuda"], row["python"] or None, row["family"])
        for row in _rows("images")
    }


@cache
def gpus() -> tuple[Gpu, ...]:
    return tuple(Gpu(row["name"], Arch.parse(row["arch"]), row["family"]) for row in _rows("gpus"))


def build_switches() -> dict[str, str]:
    """The variables that keep a setup.py from downloading a wheel in place of building one."""
    return {row["variable"]: row["value"] for row in _rows("switches")}


@cache
def system_headers() -> Mapping[str, tuple[str, str]]:
    """By the start of its headers' names, each system library and the Debian package that has them."""
    return {row["header"]: (row["library"], row["apt"]) for row in _rows("system_headers")}


def _rows(table: str) -> list[dict[str, str]]:
    with (Path(__file__).with_name("data") / f"{table}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _number(cell: str) -> int | None:
    return int(cell) if cell else None


@cache
def _code(cell: str) -> GpuCode:
    archs = {word: Arch.parse(word.removesuffix("+PTX")) for word in cell.split()}
    return GpuCode.of(archs.values(), (arch for word, arch in archs.items() if word.endswith("+PTX")))
