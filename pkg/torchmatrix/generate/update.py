"""`update`: the rows that would carry a matrix on to the torch releases that came after its newest."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

from packaging.version import Version

from torchmatrix.compat import facts
from torchmatrix.compat.arch import GpuCode
from torchmatrix.compat.targets import choose_targets, default_wish
from torchmatrix.compat.versions import nearest, order
from torchmatrix.errors import BadInput
from torchmatrix.matrix.bases import REPOSITORY, default_python, official_base
from torchmatrix.matrix.combination import combination_id
from torchmatrix.matrix.matrix import Matrix
from torchmatrix.matrix.selectors import matching
from torchmatrix.matrix.settings import Entry
from torchmatrix.packages.registry import image_tags
from torchmatrix.packages.upstream import TorchBuild, builds_after, devel_images


@dataclass(frozen=True)
class Row:
    cuda: str
    torch: str
    python: list[str] = field(default_factory=list)
    archs: list[str] = field(default_factory=list)
    image: str | None = None

    @property
    def text(self) -> str:
        """As one line of YAML."""
        values = {key: value for key, value in vars(self).items() if value}
        return "{" + ", ".join(f"{key}: {json.dumps(value)}" for key, value in values.items()) + "}"


@dataclass(frozen=True)
class Proposal:
    newest: str
    """The newest torch that the matrix has."""
    rows: list[Row]
    warnings: list[str]


def propose(matrix: Matrix, *, ask_registry: bool) -> Proposal:
    newest, _ = _newest_entries(matrix)
    builds, warnings = builds_after(newest)
    images = {}
    if not all(map(_is_bundled, builds)):
        if ask_registry:
            images = devel_images(image_tags(_repository(matrix)))
        else:
            warnings.append("--pull is never, so no registry was asked for images")
    rows, waiting = new_rows(matrix, builds, images)
    return Proposal(newest, rows, warnings + waiting)


def new_rows(
    matrix: Matrix, builds: Sequence[TorchBuild], images: Mapping[tuple[str, str], str]
) -> tuple[list[Row], list[str]]:
    """Rows for the last patch of each series, and why some builds have none.

    They follow the rows of the matrix's newest torch, each with its CUDA or else the nearest. PyPI's build is always
    among them, since that is the one that most people have.
    """
    _, models = _newest_entries(matrix)
    last_patches = {order(torch)[:2]: torch for torch in sorted({build.torch for build in builds}, key=order)}
    rows, waiting = [], []
    for torch in last_patches.values():
        own = {build.cuda: build for build in builds if build.torch == torch}
        chosen = {_nearest_cuda(cuda, own) for cuda in models} | {cuda for cuda in own if own[cuda].on_pypi}
        for build in (own[cuda] for cuda in sorted(chosen, key=order)):
            if isinstance(row := _row(matrix, models[_nearest_cuda(build.cuda, models)], build, images), str):
                waiting.append(f"torch {torch} for CUDA {build.cuda} is passed over: {row}")
            elif not _is_excluded(matrix, row):
                rows.append(row)
    return rows, waiting


def _newest_entries(matrix: Matrix) -> tuple[str, dict[str, list[Entry]]]:
    """The newest torch, and its entries by their CUDA. One that is excluded counts, which is how to decline a row."""
    written = [
        (matrix.patches.get(torch, torch), entry) for entry in matrix.settings.combinations for torch in entry.torch
    ]
    newest = max((torch for torch, _ in written), key=Version)
    by_cuda: dict[str, list[Entry]] = {}
    for entry in (entry for torch, entry in written if torch == newest):
        for cuda in entry.cuda:
            by_cuda.setdefault(cuda, []).append(entry)
    return newest, by_cuda


def _nearest_cuda(cuda: str, choices: Collection[str]) -> str:
    """The major version decides which drivers and GPUs are served, so it is kept if it can be."""
    return nearest(cuda, [each for each in choices if order(each)[0] == order(cuda)[0]] or choices)


def _row(matrix: Matrix, models: list[Entry], build: TorchBuild, images: Mapping[tuple[str, str], str]) -> Row | str:
    """The row, or why there is none."""
    cuda, torch = build.cuda, build.torch
    usual = default_python(cuda, torch)
    asked = dict.fromkeys(python for entry in models for python in entry.python)
    pythons = [python for python in asked if python in build.pythons]
    named = reduce(or_, (archs for entry in models for archs in entry.archs), GpuCode())
    archs = _archs(named or reduce(or_, matrix.settings.archs, GpuCode()), build)
    if not archs:
        return "it serves none of the matrix's archs"
    if _is_bundled(build):
        return Row(cuda, torch, pythons, archs if named else [])
    if (tag := images.get((torch, cuda))) is None:
        return "no official image was found for it"
    # No index says which Python an image holds. It must come first, and a build checks it before compiling.
    held = usual if usual in build.pythons else nearest(usual, build.pythons)
    is_implied = matrix.settings.archs and not named and cuda in facts.toolkits()
    pythons = [held, *(python for python in pythons if python != held)]
    return Row(cuda, torch, pythons, [] if is_implied else archs, f"{_repository(matrix)}:{tag}")


def _archs(wish: GpuCode, build: TorchBuild) -> list[str]:
    """The wished-for archs that it serves. A build that the facts do not describe is taken to be like the nearest."""
    described = [pair for pair, each in facts.builds().items() if each.code]
    cuda = _nearest_cuda(build.cuda, {cuda for _, cuda in described})
    torch = nearest(build.torch, [torch for torch, each in described if each == cuda])
    like = choose_targets(wish or default_wish(cuda, torch), cuda, torch).code
    return list(_spelt(choose_targets(GpuCode.of(like.sass, wish.ptx), build.cuda, build.torch).code, wish))


def _spelt(code: GpuCode, wish: GpuCode) -> Iterator[str]:
    return (f"{arch}+PTX" if arch in wish.ptx else str(arch) for arch in code.sass)


def _is_bundled(build: TorchBuild) -> bool:
    """Whether a row needs only its versions."""
    pair = (build.torch, build.cuda)
    return pair in facts.builds() and official_base(build.cuda, build.torch, "", None) is not None


def _is_excluded(matrix: Matrix, row: Row) -> bool:
    ids = {combination_id(row.cuda, row.torch, each) for each in row.python or [default_python(row.cuda, row.torch)]}
    for selector in matrix.settings.exclude:
        with suppress(BadInput):
            ids -= matching(selector, ids)
    return not ids


def _repository(matrix: Matrix) -> str:
    return f"{matrix.settings.registry or 'docker.io'}/{REPOSITORY}"
