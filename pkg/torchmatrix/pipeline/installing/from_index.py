"""`install NAME --index URL`: get the published wheel that fits."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import Requirement

from torchmatrix.diagnose.fit import check_fit
from torchmatrix.errors import MachineLacks
from torchmatrix.index.choose import Rejection, choose
from torchmatrix.index.record import Published
from torchmatrix.index.remote import RemoteIndex
from torchmatrix.interpreter.extension import wheel_extension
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


def fetch_fitting(
    wanted: Requirement, index: RemoteIndex, interpreter: Interpreter, reporter: Reporter, folder: Path
) -> Path:
    wheels = index.wheels(wanted)
    choice = choose(wheels, interpreter, yanks := index.yanks(wheels))
    if choice.wheel is None and yanks and _is_pinned(wanted):
        choice = choose(wheels, interpreter)
    if choice.wheel is None:
        raise NoneFits(choice.rejected[0].wheel.package, choice.rejected, interpreter)
    if choice.wheel.wheel in yanks:
        reporter.warn(f"{choice.wheel.package} {choice.wheel.package_version} is yanked: {yanks[choice.wheel.wheel]}")
    _tell_of_newer(choice.wheel, choice.rejected, reporter)
    file = index.fetch(choice.wheel, folder)
    # Two builds of torch can share a version, and still differ in their symbols.
    with unpacked(file) as wheel:
        findings = check_fit(wheel_extension(wheel, interpreter), interpreter)
    if errors := [finding.evidence for finding in findings if finding.severity == "error"]:
        raise NoneFits(choice.wheel.package, [Rejection(choice.wheel, errors), *choice.rejected], interpreter)
    for finding in findings:
        reporter.warn(finding.evidence)
    return file


def _is_pinned(wanted: Requirement) -> bool:
    return any(each.operator in ("==", "===") and not each.version.endswith("*") for each in wanted.specifier)


def _tell_of_newer(chosen: Published, rejected: Sequence[Rejection], reporter: Reporter) -> None:
    """The user would expect to get that version."""
    for miss in rejected:
        version = miss.wheel.rank[0]
        if version > chosen.rank[0] and version.public != chosen.rank[0].public and not version.is_prerelease:
            reporter.warn(f"{miss.wheel.package} {version} is newer, but {miss.reasons[0]}")
            return
