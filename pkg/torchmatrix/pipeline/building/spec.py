"""What a build is to make, and how it is to compile."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from torchmatrix.matrix.combination import Combination
from torchmatrix.matrix.settings import BuildSettings
from torchmatrix.pipeline.building.development import Development
from torchmatrix.pipeline.project import Project
from torchmatrix.sources.package import Package
from torchmatrix.sources.source import Source

if TYPE_CHECKING:
    from torchmatrix.cluster.scheduler import Cluster


@dataclass(frozen=True)
class WheelSpec:
    """One package of the sources, for one combination."""

    combination: Combination
    source: Source
    package: Package
    settings: BuildSettings
    inputs: str = ""
    inputs_but_python: str = ""


def wheel_specs(project: Project, combination: Combination) -> list[WheelSpec]:
    return [WheelSpec(combination, project.source, each, project.matrix.settings.build) for each in project.packages]


@dataclass(frozen=True)
class CompileOptions:
    jobs: int
    jobs_are_named: bool = False
    """Whether the user chose `jobs`. If so, it holds even where a container's limits suggest fewer."""
    plain: bool = False
    timeout: float | None = None
    """The time limit in seconds."""
    cache: bool = True
    """Whether to use the compiler cache. The bytes are the same either way."""
    cluster: "Cluster | None" = None
    development: Development = field(default_factory=Development)

    @property
    def uses_cache(self) -> bool:
        return self.cache and not self.plain
