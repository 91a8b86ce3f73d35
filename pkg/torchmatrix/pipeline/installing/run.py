"""`install`: put wheels into a user's environment, and get the one that fits from an index."""

import shlex
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement

from torchmatrix.diagnose.fit import check_fit
from torchmatrix.errors import MachineLacks
from torchmatrix.host.cache import locked, scratch_folder
from torchmatrix.index.choose import Choice, Rejection, choose
from torchmatrix.index.remote import RemoteIndex
from torchmatrix.interpreter.apply import apply_plan, check_import, check_open
from torchmatrix.interpreter.extension import wheel_extension
from torchmatrix.interpreter.plan import Plan, plan_install
from torchmatrix.interpreter.probe import Interpreter
from torchmatrix.pipeline.progress import Reporter
from torchmatrix.wheels.wheel import unpacked

_NEAR_MISSES = 8


class NoneFits(MachineLacks):
    def __init__(self, name: str, misses: Sequence[Rejection], machine: Interpreter) -> None:
        source = misses[0].wheel.source
        words = ["torchmatrix", "install", "--from", source.project or f"PATH/TO/{name}"]
        words += ["--subdirectory", source.subdirectory] if source.subdirectory != "." else []
        self.command = shlex.join([*words, "--python", machine.executable])
        self.misses = misses
        lines = [f"no wheel of {name} fits, so nothing was changed. The nearest:"]
        for miss in misses[:_NEAR_MISSES]:
            lines += [miss.wheel.wheel, *(f"  - {reason}" for reason in miss.reasons)]
        lines += [f"--json lists {len(misses) - _NEAR_MISSES} more."] if len(misses) > _NEAR_MISSES else []
        super().__init__("\n".join(lines), f"Build one: {self.command}")


@dataclass(frozen=True)
class Installation:
    interpreter: Interpreter
    reporter: Reporter
    dependencies: bool = True
    dry_run: bool = False

    def check(self) -> None:
        self.interpreter.cuda_torch()
        if not self.dry_run:
            check_open(self.interpreter)

    def from_index(self, wanted: Requirement, index: RemoteIndex) -> Plan:
        self.check()
        choice = choose(index.wheels(wanted), self.interpreter)
        if choice.wheel is None:
            raise NoneFits(choice.rejected[0].wheel.package, choice.rejected, self.interpreter)
        self._tell_of(choice)
        with scratch_folder() as scratch:
            file = index.fetch(choice.wheel, scratch)
            # Two builds of torch can share a version, and still differ in their symbols.
            with unpacked(file) as wheel:
                findings = check_fit(wheel_extension(wheel, self.interpreter), self.interpreter)
            if misfits := [finding.evidence for finding in findings if finding.severity == "error"]:
                raise NoneFits(
                    choice.wheel.package, [Rejection(choice.wheel, misfits), *choice.rejected], self.interpreter
                )
            for finding in findings:
                self.reporter.warn(finding.evidence)
            return self.install([file], wanted.extras)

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

    def _tell_of(self, choice: Choice) -> None:
        """Of a newer version, which the user would expect to get."""
        assert choice.wheel
        chosen = choice.wheel.rank[0]
        for miss in choice.rejected:
            version = miss.wheel.rank[0]
            if version > chosen and version.public != chosen.public and not version.is_prerelease:
                self.reporter.warn(f"{miss.wheel.package} {version} is newer, but {miss.reasons[0]}")
                return
