"""One run of the test command, and what it is run on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from torchmatrix.errors import BadInput
from torchmatrix.files.atomic import file_sha256
from torchmatrix.files.tree import Tree
from torchmatrix.pipeline.project import Project
from torchmatrix.pipeline.testing.merged import merged_wheel
from torchmatrix.records.build import Built
from torchmatrix.records.outcome import Subject


@dataclass(frozen=True)
class TestOptions:
    require_gpu: bool = False
    timeout: float | None = None
    sanitize: bool = False
    all_archs: bool = False
    jobs: int | None = None
    arguments: Sequence[str] = ()
    """More words for the test command. They may leave tests out, so the run is no evidence."""
    merged: Path | None = None
    """The folder of the merged wheels, to test those instead."""


@dataclass(frozen=True)
class Trial:
    """One run of the tests: on the wheels as they are published, merged, or as their variants for one arch."""

    variant: str | None
    files: Sequence[Path]
    wheels: Sequence[Built] = field(repr=False)
    is_merged: bool = False

    @classmethod
    def as_published(cls, wheels: Sequence[Built], options: TestOptions) -> "Trial":
        if options.merged:
            return cls(None, [merged_wheel(options.merged, built) for built in wheels], wheels, is_merged=True)
        return cls(None, [built.wheel for built in wheels], wheels)

    @property
    def subjects(self) -> list[Subject]:
        return [
            Subject(
                package=built.record.package,
                wheel_sha256=built.record.sha256,
                tested_sha256=file_sha256(file),
                is_merged=self.is_merged,
            )
            for built, file in zip(self.wheels, self.files, strict=True)
        ]


def files_for_tests(project: Project) -> Tree:
    matrix, tree = project.matrix, project.source.tree
    for index, path in enumerate(matrix.settings.test.sources):
        if not tree.under([path]).files:
            fix = "Paths start from the project's top, and git-ignored files do not count."
            raise BadInput(f"the project has no {path}", fix, place=matrix.place("test", "sources", index))
    return tree.under(matrix.settings.test.sources)
