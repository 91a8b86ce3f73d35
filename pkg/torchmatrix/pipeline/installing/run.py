"""`install`: get wheels from an index or build them, put them into a user's environment, and import them."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement

from torchmatrix.host.cache import locked, scratch_folder
from torchmatrix.index.remote import RemoteIndex
from torchmatrix.interpreter.apply import apply_plan, check_open
from torchmatrix.interpreter.plan import Plan, plan_install
from torchmatrix.interpreter.probe import Interpreter
from torchmatrix.pipeline.installing.from_index import fetch_fitting
from torchmatrix.pipeline.installing.from_source import SourceBuild, SourceRequest
from torchmatrix.pipeline.installing.imports import check_import
from torchmatrix.pipeline.progress import Reporter
from torchmatrix.wheels.wheel import unpacked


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

    def from_source(self, request: SourceRequest) -> tuple[SourceBuild, Plan | None]:
        """Every package is built before any is installed. A dry run builds nothing, and so has no plan."""
        self.check()
        build = SourceBuild.of(request, self.interpreter, self.reporter)
        if self.dry_run:
            return build, None
        with scratch_folder() as scratch:
            return build, self.install(build.wheels(scratch))

    def install(self, files: Sequence[Path], extras: Collection[str] = ()) -> Plan:
        with locked(Path(self.interpreter.target)), ExitStack() as stack:
            wheels = [(file, stack.enter_context(unpacked(file))) for file in files]
            plan = plan_install(self.interpreter, wheels, extras, dependencies=self.dependencies)
            for warning in plan.warnings:
                self.reporter.warn(warning)
            if not self.dry_run:
                apply_plan(self.interpreter, plan)
                check_import(self.interpreter, plan)
        return plan

    def check(self) -> None:
        """Before the long part."""
        self.interpreter.cuda_torch()
        if not self.dry_run:
            check_open(self.interpreter)
