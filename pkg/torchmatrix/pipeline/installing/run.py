"""`install`: get wheels from an index or build them, put them into a user's environment, and import them."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import parse_wheel_filename

from torchmatrix.errors import TorchmatrixError
from torchmatrix.host.cache import locked, scratch_folder
from torchmatrix.host.failures import as_failure
from torchmatrix.index.remote import RemoteIndex
from torchmatrix.interpreter.apply import apply_plan, check_open
from torchmatrix.interpreter.plan import Plan, plan_install, plan_requirements
from torchmatrix.interpreter.probe import Interpreter
from torchmatrix.pipeline.installing.editable import Clone
from torchmatrix.pipeline.installing.from_index import fetch_fitting
from torchmatrix.pipeline.installing.from_requirements import sort_lines
from torchmatrix.pipeline.installing.from_source import Failure, SourceBuild, SourceRequest
from torchmatrix.pipeline.installing.imports import check_import
from torchmatrix.pipeline.progress import Reporter
from torchmatrix.sources.package import Package
from torchmatrix.sources.requirements import read_requirements
from torchmatrix.wheels.wheel import unpacked


@dataclass(frozen=True)
class Outcome:
    builds: list[SourceBuild] = field(default_factory=list)
    plans: list[Plan] = field(default_factory=list)
    """What was installed, and imports."""
    failures: list[Failure] = field(default_factory=list)

    def add(self, other: "Outcome") -> None:
        self.builds.extend(other.builds)
        self.plans.extend(other.plans)
        self.failures.extend(other.failures)

    @contextmanager
    def going_on(self, name: str) -> Iterator[None]:
        try:
            yield
        except (TorchmatrixError, OSError) as error:
            self.failures.append(Failure(name, as_failure(error)))


@dataclass(frozen=True)
class Installation:
    interpreter: Interpreter
    reporter: Reporter
    dependencies: bool = True
    dry_run: bool = False

    def from_index(self, wanted: Requirement, index: RemoteIndex) -> Plan:
        self.check()
        with scratch_folder() as scratch:
            return self.install([fetch_fitting(wanted, index, self.interpreter, self.reporter, scratch)], wanted.extras)

    def from_source(self, request: SourceRequest) -> Outcome:
        """Every package is built before any is installed. A dry run builds nothing, and so has no plans."""
        self.check()
        build = SourceBuild.of(request, self.interpreter, self.reporter)
        outcome = Outcome([build])
        if self.dry_run:
            return outcome
        with scratch_folder() as scratch:
            wheels = build.wheels(scratch, outcome.failures)
            names = {package.name for package in build.packages}
            names |= {parse_wheel_filename(wheel.name)[0] for _, wheel in wheels}
            installed = []
            for package, wheel in wheels:
                with outcome.going_on(package.name):
                    installed.append((package.name, self._install_built(build, package, wheel, names)))
        # One package may import another that comes after it.
        for name, (plan, place) in installed:
            with outcome.going_on(name):
                outcome.plans.append(check_import(self.interpreter, plan, self.reporter.warn, place))
        if outcome.failures and not build.packages[1:]:
            raise outcome.failures[0].error
        return outcome

    def from_requirements(self, file: Path, template: SourceRequest) -> Outcome:
        """The other lines come first, since an extension's setup.py may import them."""
        self.check()
        lines, outcome = read_requirements(file, self.reporter.warn), Outcome()
        plain, requests = sort_lines(lines, template, self.interpreter)
        with outcome.going_on(str(file)), locked(Path(self.interpreter.target)):
            lift_pins = "old-pins" in template.settings.mend.rules({})
            outcome.plans.append(
                self._apply(plan_requirements(self.interpreter, str(file), plain, lift_pins=lift_pins))
            )
        for request in requests:
            with outcome.going_on(str(request.project)):
                outcome.add(self.from_source(request))
        return outcome

    def install(self, files: Sequence[Path], extras: Collection[str] = ()) -> Plan:
        with locked(Path(self.interpreter.target)), ExitStack() as stack:
            wheels = [(file, stack.enter_context(unpacked(file))) for file in files]
            plan = self._apply(plan_install(self.interpreter, wheels, extras, dependencies=self.dependencies))
            return plan if self.dry_run else check_import(self.interpreter, plan, self.reporter.warn)

    def _install_built(self, build: SourceBuild, package: Package, file: Path, names: set[str]) -> tuple[Plan, Path]:
        """Returns the plan, and the folder that the modules are to be found in."""
        rules = build.request.settings.mend.rules(build.combination.versions)
        with locked(Path(self.interpreter.target)), unpacked(file) as wheel:
            plan = plan_install(
                self.interpreter,
                [(file, wheel)],
                dependencies=self.dependencies,
                siblings=names,
                lift_pins="old-pins" in rules,
            )
            if not build.request.editable:
                return self._apply(plan), Path(self.interpreter.target)
            clone = Clone(build.source, package, Path(self.interpreter.target))
            clone.put_in_place(wheel, rules, file.parent, self.reporter.note)
            return self._apply(plan), clone.root

    def _apply(self, plan: Plan) -> Plan:
        for warning in plan.warnings:
            self.reporter.warn(warning)
        if not self.dry_run:
            apply_plan(self.interpreter, plan)
        return plan

    def check(self) -> None:
        """Before the long part."""
        self.interpreter.cuda_torch()
        if not self.dry_run:
            check_open(self.interpreter)
