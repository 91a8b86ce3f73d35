"""What became of each package in each combination."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torchmatrix.errors import TorchmatrixError
from torchmatrix.records.build import Built
from torchmatrix.records.evidence import Run, TestStatus


@dataclass(frozen=True)
class BuildResult:
    id: str
    package: str
    status: Literal["built", "cached", "failed"]
    built: Built | None = None
    log: Path | None = None
    error: TorchmatrixError | None = None

    @classmethod
    def of(cls, status: Literal["built", "cached"], built: Built) -> "BuildResult":
        return cls(built.record.id, built.record.package, status, built, built.folder / "build.log")


@dataclass(frozen=True)
class TestResult:
    id: str
    package: str
    status: TestStatus
    run: Run | None = None
    log: Path | None = None
    error: TorchmatrixError | None = None
    variant: str | None = None
    """The arch of the variant that was tested in the wheel's place."""


def exit_code(results: Iterable[BuildResult | TestResult]) -> int:
    """The lowest exit code among the failures, so that a failed build outranks a machine that lacks something."""
    return min((result.error.exit_code for result in results if result.error), default=0)
