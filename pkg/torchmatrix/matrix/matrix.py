"""A matrix file, read and checked."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.errors import BadInput
from torchmatrix.matrix.combination import Combination
from torchmatrix.matrix.document import Document
from torchmatrix.matrix.expand import Expansion
from torchmatrix.matrix.lockfile import Lock, read_lock
from torchmatrix.matrix.selectors import matching, shard
from torchmatrix.matrix.settings import Settings, read_settings


@dataclass(frozen=True)
class Matrix:
    path: Path
    settings: Settings
    combinations: tuple[Combination, ...]
    default: frozenset[str]
    patches: Mapping[str, str]
    """The torch release that each series like 2.6 stands for."""
    warnings: tuple[str, ...]
    warned_of: Mapping[str, set[str]]
    """For a warning that is about some combinations only, their ids."""
    lock: Lock
    place: Callable[..., str]
    """`file:line` for a path of keys."""

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def lock_path(self) -> Path:
        return self.path.with_suffix(".lock")

    def warnings_for(self, chosen: Sequence[Combination]) -> list[str]:
        ids = {combination.id for combination in chosen}
        return [text for text in self.warnings if text not in self.warned_of or ids & self.warned_of[text]]

    def select(
        self, selectors: Sequence[str], *, everything: bool = False, part: str | None = None
    ) -> list[Combination]:
        if selectors and everything:
            raise BadInput("both selectors and --all were given", "Give one or the other.")
        by_id = {combination.id: combination for combination in self.combinations}
        chosen = {name for selector in selectors for name in matching(selector, by_id)} or self.default
        ids = [name for name in by_id if everything or name in chosen]
        return [by_id[name] for name in (shard(ids, part) if part else ids)]


def read_matrix(path: Path, *, ignore_lock: bool = False) -> Matrix:
    path = path / "matrix.yaml" if path.is_dir() else path
    document = Document(path)
    settings = read_settings(document)
    lock = Lock() if ignore_lock else read_lock(path.with_suffix(".lock"))
    expansion = Expansion(settings, document.place, lock.torch)
    ids = dict.fromkeys(combination.id for combination in expansion.combinations)
    default = {
        name
        for index, selector in enumerate(settings.default)
        for name in matching(selector, ids, document.place("default", index))
    }
    return Matrix(
        path=path,
        settings=settings,
        combinations=expansion.combinations,
        default=frozenset(default or ids),
        patches=expansion.patches,
        warnings=(*expansion.warnings, *_variable_warnings(settings, document)),
        warned_of=expansion.warnings,
        lock=lock,
        place=document.place,
    )


def _variable_warnings(settings: Settings, document: Document) -> Iterator[str]:
    """A project's own instructions tell people to export these, and they copy that here."""
    for name, value in settings.build.env.items():
        place = document.place("build", "env", name)
        if name in ("CUDA_HOME", "CUDA_PATH", "CC", "CXX", "PATH"):
            yield f"{place}: {name} leads to the combination's toolchain, and this takes its place. Remove it."
        elif name == "TORCH_CUDA_ARCH_LIST" and "{archs" not in value:
            yield f"{place}: {name} does not choose the archs, and is set for each combination. Write them in `archs`."
        elif re.search(rf"\$\{{?{name}\b", value):
            yield f"{place}: ${name} stays as it is written, since a build sees none of your variables. Remove it."
