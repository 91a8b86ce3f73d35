"""A matrix together with its fetched sources and their packages."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.errors import BadInput, TorchmatrixError
from torchmatrix.files.atomic import fingerprint
from torchmatrix.matrix.combination import Combination
from torchmatrix.matrix.matrix import Matrix
from torchmatrix.matrix.project import LocalProject
from torchmatrix.packages.pinning import with_locked_pins
from torchmatrix.packages.recipe import Recipe, requests_for
from torchmatrix.pipeline.progress import Reporter
from torchmatrix.sources.mending import with_packages
from torchmatrix.sources.old_python.metadata import without_old_pins
from torchmatrix.sources.package import Package, without_torch
from torchmatrix.sources.patches import patch_edits
from torchmatrix.sources.source import Source, open_source
from torchmatrix.sources.stage import edited

# After `build > build.out`, these paths lead to a file in the project, which must not count as a source.
_REDIRECTED = (Path("/dev/stdout"), Path("/dev/stderr"))


@dataclass(frozen=True)
class Project:
    matrix: Matrix
    source: Source
    packages: tuple[Package, ...]
    is_named_by_package: bool = False
    """Whether progress lines name only the package, as for `install --from`, whose user knows no combination ids."""

    def unpinned_recipe(self, combination: Combination) -> Recipe:
        settings = self.matrix.settings
        needs = without_torch([*settings.build.requires, *settings.test.requires], self.matrix.place("build"))
        own = [need for package in self.packages for need in package.requires]
        is_lifted = "old-pins" in settings.build.mend.rules(combination.versions)
        needs += tuple(without_old_pins(need, combination.python) if is_lifted else need for need in own)
        return Recipe(combination, requests_for(combination, needs), settings.build.apt, needs=needs)

    def recipe(self, combination: Combination) -> Recipe:
        """The combination's recipe, with the pins that the lock has for it."""
        return with_locked_pins(self.unpinned_recipe(combination), self.matrix.lock, self.matrix.lock_path)

    def title(self, combination_id: str, package: str) -> str:
        """The title of one piece of work in progress lines. The package is named only where there are several."""
        if self.is_named_by_package:
            return package
        return f"{combination_id} {package}" if len(self.packages) > 1 else combination_id

    def check_source(self, reporter: Reporter, *, locked: bool) -> None:
        """Before a build, print the notes about the sources, and check that a fetched project is pinned."""
        report_source(self.source, reporter)
        if not isinstance(self.source.project, LocalProject) and self.matrix.lock.source is None:
            cause = f"the lock has no pin for {self.source.project}"
            if locked:
                raise BadInput(cause, "Run `torchmatrix lock`, or leave out --locked.")
            reporter.warn(f"{cause}; using {self.source.revision}")


def report_source(source: Source, reporter: Reporter) -> None:
    for data in source.large_data:
        reporter.note(str(data))


def open_project(matrix: Matrix, outputs: Collection[Path] = (), *, for_shell: bool = False) -> Project:
    settings, pin = matrix.settings, matrix.lock.source
    if pin and pin.request != source_request(matrix):
        cause = "the lock is stale: it pins the sources of another `project`"
        raise BadInput(cause, "Run `torchmatrix lock`.", place=str(matrix.lock_path))
    with _placed(matrix.place("project")):
        source = open_source(
            settings.project,
            matrix.folder,
            pinned=pin.revision if pin else None,
            outputs=[*outputs, matrix.path, matrix.lock_path, *_REDIRECTED],
            include=[*settings.build.include, *settings.test.sources],
        )
    with _placed(matrix.place("build", "patches")):
        source = edited(source, patch_edits([matrix.folder / patch for patch in settings.build.patches]))
    source = with_packages(source, settings.build.mend.rules({}), settings.subdirectory)
    # Code that compiles itself when it runs has no package.
    if for_shell and settings.subdirectory == (".",) and "." not in source.package_folders():
        return Project(matrix, source, ())
    places = (matrix.place("subdirectory", index) for index in range(len(settings.subdirectory)))
    return Project(matrix, source, tuple(map(source.package, settings.subdirectory, places)))


def source_request(matrix: Matrix) -> str:
    return fingerprint(str(matrix.settings.project))


@contextmanager
def _placed(place: str) -> Iterator[None]:
    try:
        yield
    except TorchmatrixError as error:
        error.place = error.place or place
        raise
