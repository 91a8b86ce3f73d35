"""Which published wheel fits a machine. It touches nothing, and gives its reasons for each wheel that does not."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from torchmatrix.index.record import Published
from torchmatrix.interpreter.fit import WheelNeeds, misfits
from torchmatrix.interpreter.probe import Interpreter


@dataclass(frozen=True)
class Rejection:
    wheel: Published
    reasons: list[str]


@dataclass(frozen=True)
class Choice:
    wheel: Published | None
    rejected: list[Rejection]
    """The nearest misses first."""


def choose(wheels: Sequence[Published], machine: Interpreter) -> Choice:
    """The newest that fits; a pre-release only if nothing else does. Of one version, the least PTX to compile."""
    newest_first = sorted(wheels, key=lambda wheel: wheel.rank, reverse=True)
    verdicts = [Rejection(wheel, _reasons(wheel, machine)) for wheel in newest_first]

    def merit(wheel: Published) -> tuple[bool, Version, int]:
        native = sum(any(arch.sass_runs_on(gpu.arch) for arch in wheel.code.sass) for gpu in machine.gpus)
        return not wheel.rank[0].is_prerelease, wheel.rank[0], native

    best = max((verdict.wheel for verdict in verdicts if not verdict.reasons), key=merit, default=None)
    return Choice(best, sorted((each for each in verdicts if each.reasons), key=lambda each: len(each.reasons)))


def _reasons(wheel: Published, machine: Interpreter) -> list[str]:
    """An index has a wheel for each CUDA version, so what would only be a warning rules one out too."""
    processors = frozenset(re.sub(r"^[a-z]+[0-9]*(_[0-9]+)*_", "", tag.platform) for tag in wheel.tags)
    torch = (wheel.serves, wheel.cuda, wheel.cxx11_abi)
    needs = WheelNeeds(wheel.tags, wheel.requires_python, processors, wheel.glibc, *torch, wheel.code)
    return [finding.evidence for finding in misfits(needs, machine)]
