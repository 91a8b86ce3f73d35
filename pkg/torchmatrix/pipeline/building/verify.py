"""`verify`: build a wheel again as build.json says it was built, and compare the bytes."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from torchmatrix import __version__
from torchmatrix.engines.choice import choose_engine
from torchmatrix.engines.elsewhere import Elsewhere, other_umask
from torchmatrix.engines.protocol import EngineOptions
from torchmatrix.errors import BadInput, CheckFailed, TorchmatrixError
from torchmatrix.files.atomic import write_whole
from torchmatrix.host.cache import scratch_folder
from torchmatrix.host.failures import as_failure
from torchmatrix.matrix.combination import Combination
from torchmatrix.packages.pinning import with_resolved_pins
from torchmatrix.pipeline.building.dist import finished_wheels
from torchmatrix.pipeline.building.spec import CompileOptions, WheelSpec
from torchmatrix.pipeline.building.wheel import make_wheel
from torchmatrix.pipeline.environments import Prepared
from torchmatrix.pipeline.progress import Reporter, Task, open_task
from torchmatrix.pipeline.project import Project
from torchmatrix.records.build import BuildRecord, Built
from torchmatrix.sources.package import ScmVersion
from torchmatrix.wheels.differences import Difference, wheel_differences
from torchmatrix.wheels.kernels import kernel_differences

# Not a .whl, so that no glob publishes or installs it.
_REBUILT = "rebuilt.zip"
_LISTED = 20


@dataclass(frozen=True)
class Verified:
    id: str
    package: str
    status: Literal["identical", "different", "failed"]
    wheel: Path
    differences: list[Difference] = field(default_factory=list)
    kernel_differences: list[str] | None = None
    """The kernels that differ from a plain build's, or None if they were not compared."""
    log: Path | None = None
    error: TorchmatrixError | None = None


@dataclass(frozen=True)
class VerifyRun:
    project: Project
    engines: EngineOptions
    """The engine options. Each wheel's own engine and base image replace those given here."""
    reporter: Reporter
    out: Path
    against_plain: bool = False
    jobs: int | None = None
    timeout: float | None = None

    def verify(self, combinations: Sequence[Combination]) -> list[Verified]:
        """Rebuild and compare each wheel. One that serves several Pythons is rebuilt only once."""
        wheels = [built for each in combinations for built in finished_wheels(self.project, each, self.out)]
        for built in wheels:
            if built.compiled_other_sources(self.project.source.tree):
                raise self._other_sources(built)
        done: dict[str, Verified] = {}
        for built in wheels:
            if built.record.sha256 not in done:
                done[built.record.sha256] = self._one(built)
        return [replace(done[built.record.sha256], id=built.record.id, wheel=built.wheel) for built in wheels]

    def _other_sources(self, built: Built) -> BadInput:
        was, now = built.record.source.sha256, self.project.source.tree.sha256
        cause = f"it was built from other sources ({was[:12]}) than these ({now[:12]})"
        return BadInput(cause, "Check out the revision that it was built from.", place=str(built.wheel))

    def _one(self, built: Built) -> Verified:
        record = built.record
        result = Verified(record.id, record.package, "failed", built.wheel)
        title = self.project.title(record.id, record.package)
        with open_task(title, self.reporter) as task:
            try:
                result = self._compare(built, task)
            except (TorchmatrixError, OSError) as error:
                result = replace(result, error=as_failure(error))
            with suppress(OSError):
                result = replace(result, log=task.keep_log(built.folder / "verify.log"))
        self.reporter.done(title, result.status)
        return result

    def _compare(self, built: Built, task: Task) -> Verified:
        record, settings = built.record, self.project.matrix.settings.build
        combination = self._compiled_as(record)
        package = next(each for each in self.project.packages if each.subdirectory == record.source.subdirectory)
        if record.scm_version:
            # Use the recorded version, because setuptools-scm's can hold the date and changes with every commit.
            package = replace(package, scm=ScmVersion(record.scm_version))
        settings = settings.allowing(changed_results=any(each.kind == "warp-masks" for each in record.adjustments))
        spec = WheelSpec(combination, self.project.source, package, settings)
        with task.stage("environment"):
            prepared, jobs = self._environment(record, combination, task)
        options = CompileOptions(self.jobs or jobs, self.jobs is not None, record.plain, self.timeout, cache=False)
        with _rebuilt(spec, prepared, options, task) as again:
            differences = wheel_differences(built.wheel, again.wheel)
            if differences and again.record.source.sha256 != record.source.sha256:
                raise self._other_sources(built)
            (built.folder / _REBUILT).unlink(missing_ok=True)
            if differences:
                write_whole(built.folder / _REBUILT, again.wheel.read_bytes())
            error = _not_the_same(built, again.record, differences) if differences else None
        kernels = None
        if self.against_plain:
            with _rebuilt(spec, prepared, replace(options, plain=True), task) as plain, task.stage("kernels"):
                kernels = kernel_differences(built.wheel, plain.wheel)
        if kernels and not error:
            cause = f"its kernels are not those of a plain build:{_listed(kernels)}"
            error = CheckFailed(cause, "Build it with --plain, and report this as a fault in torchmatrix.")
        status: Literal["identical", "different"] = "different" if error else "identical"
        return Verified(record.id, record.package, status, built.wheel, differences, kernels, error=error)

    def _compiled_as(self, record: BuildRecord) -> Combination:
        for combination in self.project.matrix.combinations:
            if combination.id == record.built_as:
                return combination
        raise BadInput(f"it was compiled as {record.built_as}, which the matrix no longer has", "Add that again.")

    def _environment(self, record: BuildRecord, combination: Combination, task: Task) -> tuple[Prepared, int]:
        """Prepare the environment from the pins in build.json, since the lock may have changed since the build."""
        base = record.base
        other_base = base.image if base.image != combination.image.name else None
        engine = choose_engine(replace(self.engines, name=record.engine, base_image=other_base)).engine
        recipe = self.project.unpinned_recipe(combination)
        recipe = replace(recipe, pins=record.pins, digest=None if other_base else base.digest)
        recipe = with_resolved_pins(recipe, engine.requests(recipe))
        environment = engine.prepare(recipe, task.log)
        found = environment.base
        if found.image_id != base.image_id and not (base.digest and found.digest == base.digest):
            cause = f"{base.image} is now {found.image_id}, and the wheel was built on {base.image_id}"
            raise CheckFailed(cause, "Load or pull that image under this name.")
        return Prepared(environment, recipe.pins, record.unlocked), engine.resources().jobs


@contextmanager
def _rebuilt(spec: WheelSpec, prepared: Prepared, options: CompileOptions, task: Task) -> Iterator[Built]:
    umask = other_umask()
    with scratch_folder() as scratch:
        own = os.umask(umask)
        try:
            moved = replace(prepared, environment=Elsewhere(prepared.environment, umask))
            built = make_wheel(spec, moved, options, task, scratch)
        finally:
            os.umask(own)
        yield built


def _not_the_same(built: Built, again: BuildRecord, differences: list[Difference]) -> CheckFailed:
    record = built.record
    if record.torchmatrix != __version__:
        hint = f"torchmatrix {record.torchmatrix} built it; verify with that release"
    elif (record.sass, record.ptx) != (again.sass, again.ptx):
        hint = f"It holds {record.code}, and the matrix now gives {again.code}"
    else:
        hint = "Unless `build` has changed in the matrix, the project writes a time, path or random value there"
    cause = f"the rebuilt wheel has other bytes:{_listed(list(map(str, differences)))}"
    return CheckFailed(cause, f"{hint}. The rebuilt wheel is {built.folder / _REBUILT}.")


def _listed(lines: list[str]) -> str:
    more = [f"and {len(lines) - _LISTED} more, which --json lists"] if len(lines) > _LISTED else []
    return "".join(f"\n- {line}" for line in [*lines[:_LISTED], *more])
