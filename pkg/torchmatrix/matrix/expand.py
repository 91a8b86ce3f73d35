"""From the entries of a matrix to its combinations, checked against the facts."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import product
from operator import or_

from torchmatrix.compat import facts
from torchmatrix.compat.arch import GpuCode
from torchmatrix.compat.compilers import choose_gcc
from torchmatrix.compat.targets import Targets, choose_targets, default_wish, nearest_possible
from torchmatrix.compat.versions import nearest, order
from torchmatrix.errors import BadInput
from torchmatrix.matrix.bases import default_python, official_base
from torchmatrix.matrix.combination import BaseImage, Combination, combination_id
from torchmatrix.matrix.document import MAX_COMBINATIONS, too_many_combinations
from torchmatrix.matrix.selectors import matching
from torchmatrix.matrix.settings import Entry, Settings

_OLDEST_PYTHON = "3.7"
_GIVE_IMAGE = "For a release or a build that is not known here, name an image that has it: `image: NAME`."


@dataclass(frozen=True)
class _Cell:
    index: int
    entry: Entry
    cuda: str
    torch: str
    python: str

    @property
    def id(self) -> str:
        return combination_id(self.cuda, self.torch, self.python)


class Expansion:
    """Expands a matrix into `combinations`, with their `warnings` and the `patches` that series like 2.6 stand for."""

    def __init__(self, settings: Settings, place: Callable[..., str], locked_patches: Mapping[str, str]) -> None:
        self._settings = settings
        self._place = place
        self._locked_patches = locked_patches
        self._wish = reduce(or_, settings.archs, GpuCode())
        self.warnings: dict[str, set[str]] = {}
        """Each warning, with the ids of the combinations that it is about."""
        self.patches: dict[str, str] = {}
        # Exclusion comes before the checks, so that it can take the impossible cells out of a product of lists.
        self.combinations = tuple(map(self._check, self._without_excluded(self._cells())))

    def _cells(self) -> dict[str, _Cell]:
        count = 0
        for index, entry in enumerate(self._settings.combinations):
            count += math.prod(len(axis) or 1 for axis in (entry.cuda, entry.torch, entry.python))
            if count > MAX_COMBINATIONS:
                raise too_many_combinations(self._place("combinations", index))
        cells: dict[str, _Cell] = {}
        for index, entry in enumerate(self._settings.combinations):
            for cuda, written, python in product(entry.cuda, entry.torch, entry.python or ("",)):
                torch = self._with_patch(written)
                cell = _Cell(index, entry, cuda, torch, python or default_python(cuda, torch))
                name = cell.id
                if name in cells:
                    cause = f"{name} is repeated; it is also at {self._place('combinations', cells[name].index)}"
                    raise self._error(cell, "cuda", cause, "Remove one. One wheel holds all of a combination's archs.")
                cells[name] = cell
                if written != torch and written not in self._locked_patches:
                    text = f"torch {written} is taken as {torch}, its newest known patch"
                    self._warn(cell, f"{text}. Write that, or run `torchmatrix lock` to keep it", "torch")
        return cells

    def _with_patch(self, torch: str) -> str:
        if torch.count(".") > 1:
            return torch
        known = [release for release in facts.releases() if release.startswith(torch + ".")]
        self.patches[torch] = self._locked_patches.get(torch) or (known[-1] if known else torch + ".0")
        return self.patches[torch]

    def _without_excluded(self, cells: dict[str, _Cell]) -> list[_Cell]:
        excluded: set[str] = set()
        for index, selector in enumerate(self._settings.exclude):
            excluded |= matching(selector, cells, self._place("exclude", index))
        if len(excluded) == len(cells):
            raise BadInput("every combination is excluded", "Narrow `exclude`.", place=self._place("exclude"))
        return [cell for name, cell in cells.items() if name not in excluded]

    def _check(self, cell: _Cell) -> Combination:
        self._check_pair(cell)
        self._check_python(cell)
        targets = self._targets(cell)
        return Combination(
            cuda=cell.cuda,
            torch=cell.torch,
            python=cell.python,
            code=targets.code,
            dropped=targets.dropped,
            archs_are_named=bool(cell.entry.archs),
            gcc=choose_gcc(cell.cuda, cell.torch, self._settings.build.gcc, self._place("build", "gcc")),
            image=self._image(cell),
        )

    def _check_pair(self, cell: _Cell) -> None:
        cuda, torch = cell.cuda, cell.torch
        build = facts.builds().get((torch, cuda))
        if build:
            if not build.code:
                self._warn(cell, f"the archs of torch {torch} for CUDA {cuda} are not known, so they restrict nothing")
            return
        cudas = [built for release, built in facts.builds() if release == torch]
        torches = [release for release, built in facts.builds() if built == cuda]
        if not cudas:
            key, cause = "torch", f"torch {torch} is not a release that this torchmatrix knows"
            fix = f"The nearest is {nearest(torch, torches or facts.releases())}."
        else:
            key, cause = "cuda", f"torch {torch} is not known to have a build for CUDA {cuda}"
            fix = f"The nearest is CUDA {nearest(cuda, cudas)} (it has {', '.join(cudas)})"
            fix += f"; or keep CUDA {cuda} with torch {nearest(torch, torches)}." if torches else "."
        if cell.entry.image is None:
            raise self._error(cell, key, cause, f"{fix} {_GIVE_IMAGE}")
        self._warn(cell, f"{cause}, so {cell.entry.image} is trusted to have it, with Python {self._held_python(cell)}")

    def _check_python(self, cell: _Cell) -> None:
        release = facts.releases().get(cell.torch)
        lowest = max(_OLDEST_PYTHON, release.python_min if release else "", key=order)
        highest = release.python_max if release else None
        if order(cell.python) < order(lowest) or (highest and order(cell.python) > order(highest)):
            span = f"{lowest} to {highest}" if highest else f"{lowest} and later"
            cause = f"torch {cell.torch} can be built against under Python {span}, not {cell.python}"
            raise self._error(
                cell, "python", cause, f"The nearest is {nearest(cell.python, [lowest, highest or lowest])}."
            )

    def _targets(self, cell: _Cell) -> Targets:
        named = reduce(or_, cell.entry.archs, GpuCode())
        wish = named or self._wish or default_wish(cell.cuda, cell.torch)
        if not wish:
            raise self._error(cell, "cuda", f"the archs of CUDA {cell.cuda} are not known", "Name them in `archs`.")
        targets = choose_targets(wish, cell.cuda, cell.torch)
        if targets.dropped and (named or not targets.code):
            arch, reason = targets.dropped[0 if named else -1]
            cause = f"{arch} is impossible with CUDA {cell.cuda} and torch {cell.torch}: {reason}"
            fix = f"The nearest that is possible is {nearest_possible(arch, cell.cuda, cell.torch)}."
            raise self._error(cell, "archs", cause if named else f"none of `archs` is left. {cause}", fix)
        return targets

    def _image(self, cell: _Cell) -> BaseImage:
        if cell.entry.image:
            python = self._held_python(cell)
            return BaseImage(cell.entry.image, cell.entry.image, python, serves=python == cell.python)
        image = official_base(cell.cuda, cell.torch, cell.python, self._settings.registry)
        if image is None:
            guess = nearest(
                cell.cuda, [cuda for torch, cuda in facts.builds() if torch == cell.torch and cuda != cell.cuda]
            )
            fix = f"The nearest is CUDA {guess}. {_GIVE_IMAGE}"
            raise self._error(cell, "cuda", f"no official image has CUDA {cell.cuda}", fix)
        return image

    def _held_python(self, cell: _Cell) -> str:
        return cell.entry.python[0] if cell.entry.python else cell.python

    def _warn(self, cell: _Cell, text: str, *keys: str) -> None:
        self.warnings.setdefault(f"{self._place('combinations', cell.index, *keys)}: {text}.", set()).add(cell.id)

    def _error(self, cell: _Cell, key: str, cause: str, fix: str) -> BadInput:
        return BadInput(cause, fix, place=self._place("combinations", cell.index, key))
