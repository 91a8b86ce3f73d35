"""`build`: for each combination and package, reuse a finished wheel or make one, and put it in dist/."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from torchmatrix.errors import BadInput, TorchmatrixError
from torchmatrix.files.atomic import check_writable, remove_tree, write_whole
from torchmatrix.files.versioned import write_record
from torchmatrix.host.cache import locked, scratch_folder
from torchmatrix.host.failures import as_failure
from torchmatrix.matrix.combination import Combination
from torchmatrix.packages.recipe import Recipe
from torchmatrix.pipeline.building.reuse import find_reusable, with_inputs
from torchmatrix.pipeline.building.schedule import lanes_of, run_lanes, split_budget
from torchmatrix.pipeline.building.toolchain import CompileOptions
from torchmatrix.pipeline.building.wheel import WheelSpec, make_wheel
from torchmatrix.pipeline.environments import Environments
from torchmatrix.pipeline.progress import Reporter, Task, open_task
from torchmatrix.pipeline.project import Project
from torchmatrix.pipeline.results import BuildResult
from torchmatrix.records.build import Built, finished_builds

FAILED_LOG = "build.failed.log"


@dataclass(frozen=True)
class BuildRun:
    project: Project
    environments: Environments
    reporter: Reporter
    out: Path
    jobs: int | None = None
    plain: bool = False
    timeout: float | None = None

    def build(self, combinations: Sequence[Combination]) -> list[BuildResult]:
        """A combination that fails does not stop the others."""
        self._check_source_lock()
        for folder in self.project.source.empty_submodules:
            self.reporter.warn(f"the submodule {folder} is empty; run `git submodule update --init --recursive`")
        for data in self.project.source.large_data:
            self.reporter.note(str(data))
        recipes = {combination.id: self.project.recipe(combination) for combination in combinations}
        specs = {name: self._specs(recipe) for name, recipe in recipes.items()}
        lanes = lanes_of(combinations)
        due = sum(any(not self._reusable(spec) for each in lane for spec in specs[each.id]) for lane in lanes)
        budget = self.jobs or (self.environments.choice.engine.resources().jobs if due else 1)
        at_once, jobs = split_budget(budget, due)
        options = CompileOptions(jobs, self.jobs is not None, self.plain, self.timeout)

        def build_combination(combination: Combination) -> list[BuildResult]:
            with locked(self.out / combination.id):
                return [self._one(spec, recipes[combination.id], options) for spec in specs[combination.id]]

        results = run_lanes(lanes, at_once, build_combination)
        return [result for combination in combinations for result in results[combination.id]]

    def _one(self, spec: WheelSpec, recipe: Recipe, options: CompileOptions) -> BuildResult:
        name = spec.combination.id
        if built := self._reusable(spec):
            if built.record.id != name:
                built = self._store(_adopted(built, spec), built.folder / "build.log")
            return BuildResult(name, built.record.package, "cached", built, built.folder / "build.log")
        title = f"{name} {spec.package.name}" if len(self.project.packages) > 1 else name
        with open_task(title, self.reporter) as task, scratch_folder() as scratch:
            try:
                check_writable(self.out / name / spec.package.name)
                prepared = self.environments.prepare(recipe, task)
                built = self._store(make_wheel(spec, prepared, options, task, scratch), task.log_file)
                result = BuildResult(name, built.record.package, "built", built, built.folder / "build.log")
            except (TorchmatrixError, OSError) as error:
                result = self._failed(spec, task, as_failure(error))
        self.reporter.done(title, result.status)
        return result

    def _specs(self, recipe: Recipe) -> list[WheelSpec]:
        source, settings = self.project.source, self.project.matrix.settings.build
        return [
            with_inputs(WheelSpec(recipe.combination, source, each, settings), recipe) for each in self.project.packages
        ]

    def _reusable(self, spec: WheelSpec) -> Built | None:
        return None if self.plain else find_reusable(spec, self.project, self.out, self.environments)

    def _store(self, made: Built, log: Path) -> Built:
        """Nothing is replaced until every new file is on the disk, and the record appears after its wheel."""
        record = made.record
        folder = self.out / record.id / record.package
        for other in finished_builds(self.out, record.id):
            subdirectory = other.record.source.subdirectory
            is_current = subdirectory in self.project.matrix.settings.subdirectory
            if other.folder == folder and subdirectory != record.source.subdirectory and is_current:
                cause = f"{subdirectory} and {record.source.subdirectory} both build a package named {record.package}"
                raise BadInput(cause, "Keep one in `subdirectory`, or rename one with a patch.")
        staged = folder / ".partial"
        try:
            write_whole(staged / "build.log", log.read_bytes() if log.exists() else b"")
            write_whole(staged / record.wheel, made.wheel.read_bytes())
            write_record(staged / "build.json", record)
            for name in ("build.log", record.wheel, "build.json"):
                (staged / name).replace(folder / name)
        finally:
            remove_tree(staged)
        for path in [*folder.glob("*.whl"), *folder.glob(".*.partial"), folder / FAILED_LOG]:
            if path.name != record.wheel:
                path.unlink(missing_ok=True)
        return Built(folder, record)

    def _failed(self, spec: WheelSpec, task: Task, error: TorchmatrixError) -> BuildResult:
        log = None
        # With the disk full, the error matters more than its log.
        with suppress(OSError):
            log = task.keep_log(self.out / spec.combination.id / spec.package.name / FAILED_LOG)
        return BuildResult(spec.combination.id, spec.package.name, "failed", log=log, error=error)

    def _check_source_lock(self) -> None:
        if self.project.source_is_unlocked:
            cause = f"the lock has no pin for {self.project.source.project}"
            if self.environments.locked:
                raise BadInput(cause, "Run `torchmatrix lock`, or leave out --locked.")
            self.reporter.warn(f"{cause}; using {self.project.source.revision}")


def _adopted(built: Built, spec: WheelSpec) -> Built:
    own = {"id": spec.combination.id, "python": spec.combination.python}
    return replace(built, record=built.record.model_copy(update=own))
