"""`build`: for each combination and package, reuse a finished wheel or make one, and put it in dist/."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from torchmatrix.errors import TorchmatrixError
from torchmatrix.files.atomic import check_writable
from torchmatrix.host.cache import locked, scratch_folder
from torchmatrix.matrix.combination import Combination
from torchmatrix.pipeline.building import dist
from torchmatrix.pipeline.building.development import Development
from torchmatrix.pipeline.building.reuse import find_reusable, with_inputs
from torchmatrix.pipeline.building.schedule import lanes_of, run_lanes, split_budget, stable_lanes_of
from torchmatrix.pipeline.building.spec import CompileOptions, WheelSpec, wheel_specs
from torchmatrix.pipeline.environments import Environments
from torchmatrix.pipeline.progress import Reporter, open_task
from torchmatrix.pipeline.project import Project
from torchmatrix.pipeline.results import BuildResult
from torchmatrix.records.build import Built
from torchmatrix.sources.cpp_files import may_be_stable

if TYPE_CHECKING:
    from torchmatrix.cluster.scheduler import Cluster


@dataclass(frozen=True)
class BuildRun:
    project: Project
    environments: Environments
    reporter: Reporter
    out: Path
    jobs: int | None = None
    plain: bool = False
    timeout: float | None = None
    is_forecast: bool = False
    """Whether the user has been told already what the build will meet."""
    cluster: "Cluster | None" = None
    development: Development = field(default_factory=Development)

    def build(self, combinations: Sequence[Combination]) -> list[BuildResult]:
        """A combination that fails does not stop the others."""
        specs = {combination.id: self._specs(combination) for combination in combinations}
        lanes = lanes_of(combinations)
        if lanes[1:] and may_be_stable(self.project.source.tree):
            lanes = stable_lanes_of(combinations)
        stale = [each for each in combinations if not all(map(self._reusable, specs[each.id]))]
        due = sum(any(each in stale for each in lane) for lane in lanes)
        if stale and not self.is_forecast:
            from torchmatrix.pipeline.building.forecast import tell_forecast

            project = self.project
            tell_forecast(project.source, project.packages, stale, project.matrix.settings.build, self.reporter)
        at_once, jobs = split_budget(self.jobs or (self.environments.choice.engine.resources().jobs if due else 1), due)
        options = CompileOptions(
            jobs, self.jobs is not None, self.plain, self.timeout, cluster=self.cluster, development=self.development
        )

        def build_combination(combination: Combination) -> list[BuildResult]:
            with locked(self.out / combination.id):
                return [self._one(spec, options) for spec in specs[combination.id]]

        results = run_lanes(lanes, at_once, build_combination)
        return [result for combination in combinations for result in results[combination.id]]

    def _one(self, spec: WheelSpec, options: CompileOptions) -> BuildResult:
        if built := self._reusable(spec):
            return BuildResult.of("cached", dist.adopt(built, spec, self.project, self.out))
        # This is imported late, because a build that has nothing to do should answer at once.
        from torchmatrix.pipeline.building.wheel import make_wheel

        title = self.project.title(spec.combination.id, spec.package.name)
        with open_task(title, self.reporter) as task, scratch_folder() as scratch:
            try:
                check_writable(self.out / spec.combination.id / spec.package.name)
                prepared = self.environments.prepare(self.project.recipe(spec.combination), task)
                built = make_wheel(spec, prepared, options, task, scratch)
                result = BuildResult.of("built", dist.store(built, task.log_file, self.project, self.out))
            except (TorchmatrixError, OSError) as error:
                result = dist.failed(spec, error, task, self.out)
        self.reporter.done(title, result.status)
        return result

    def _specs(self, combination: Combination) -> list[WheelSpec]:
        recipe = self.project.recipe(combination)
        return [with_inputs(spec, recipe) for spec in wheel_specs(self.project, combination)]

    def _reusable(self, spec: WheelSpec) -> Built | None:
        return None if self.plain else find_reusable(spec, self.project, self.out, self.environments)
