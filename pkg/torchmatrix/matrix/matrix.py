"""A matrix file, read and checked."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from torchmatrix.matrix.combination import Combination
from torchmatrix.matrix.document import Document
from torchmatrix.matrix.expand import Expansion
from torchmatrix.matrix.lockfile import Lock, read_lock
from torchmatrix.matrix.project import Project
from torchmatrix.matrix.selectors import Selection, matching
from torchmatrix.matrix.settings import BuildSettings, Settings, read_settings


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

    def allowing(self, *, changed_results: bool) -> "Matrix":
        build = self.settings.build.allowing(changed_results=changed_results)
        return replace(self, settings=self.settings.model_copy(update={"build": build}))

    def with_changes(self, changed: Sequence[Combination], env: Mapping[str, str]) -> "Matrix":
        """With these in place of the combinations of the same ids, and more `build.env`. Raises ValidationError."""
        by_id = {combination.id: combination for combination in changed}
        added = BuildSettings.model_validate({"env": env}).env
        build = self.settings.build.model_copy(update={"env": self.settings.build.env | added})
        combinations = tuple(by_id.get(each.id, each) for each in self.combinations)
        return replace(self, settings=self.settings.model_copy(update={"build": build}), combinations=combinations)

    def warnings_for(self, chosen: Sequence[Combination]) -> list[str]:
        ids = {combination.id for combination in chosen}
        return [text for text in self.warnings if text not in self.warned_of or ids & self.warned_of[text]]

    def select(self, selection: Selection) -> list[Combination]:
        by_id = {combination.id: combination for combination in self.combinations}
        return [by_id[name] for name in selection.among(list(by_id), self.default)]


def matrix_of_one(combination: Combination, project: Project, build: BuildSettings) -> Matrix:
    """A matrix of one combination, with no file and no lock, for a build that is set up by command-line options."""
    return Matrix(
        path=Path.cwd() / "matrix.yaml",
        settings=Settings.model_construct(project=project, combinations=(), build=build),
        combinations=(combination,),
        default=frozenset([combination.id]),
        patches={},
        warnings=(),
        warned_of={},
        lock=Lock(),
        place=lambda *keys: "--from",
    )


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
    """Warn of `build.env` entries that do harm or nothing. People often copy them from a project's instructions."""
    for name, value in settings.build.env.items():
        place = document.place("build", "env", name)
        if name in ("CUDA_HOME", "CUDA_PATH", "CC", "CXX", "PATH"):
            yield f"{place}: {name} leads to the combination's toolchain, and this takes its place. Remove it."
        elif name == "TORCH_CUDA_ARCH_LIST" and "{archs" not in value:
            yield f"{place}: {name} does not choose the archs, and is set for each combination. Write them in `archs`."
        elif re.search(rf"\$\{{?{name}\b", value):
            yield f"{place}: ${name} stays as it is written, since a build sees none of your variables. Remove it."
