"""Choose the published wheel that fits a machine, with the reasons why each other wheel does not. It does no I/O."""

import re
from collections.abc import Mapping, Sequence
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
    """The wheels that do not fit, those with the fewest reasons first."""


def choose(wheels: Sequence[Published], machine: Interpreter, yanks: Mapping[str, str] | None = None) -> Choice:
    """Choose the newest wheel that fits, and a pre-release only if nothing else does.

    Among wheels of one version, one for exactly this CUDA wins, and then the one with machine code for the most GPUs.
    `yanks` has the reason for each wheel that is yanked, by its name.
    """
    newest_first = sorted(wheels, key=lambda wheel: wheel.rank, reverse=True)
    yanked = {name: [f"it is yanked: {reason}"] for name, reason in (yanks or {}).items()}
    checked = [Rejection(wheel, yanked.get(wheel.wheel, []) + _reasons(wheel, machine)) for wheel in newest_first]

    def merit(wheel: Published) -> tuple[bool, Version, bool, int]:
        native = sum(any(arch.sass_runs_on(gpu.arch) for arch in wheel.code.sass) for gpu in machine.gpus)
        version = wheel.rank[0]
        return not version.is_prerelease, Version(version.public), wheel.cuda == machine.cuda_release, native

    best = max((each.wheel for each in checked if not each.reasons), key=merit, default=None)
    return Choice(best, sorted((each for each in checked if each.reasons), key=lambda each: len(each.reasons)))


def _reasons(wheel: Published, machine: Interpreter) -> list[str]:
    """Why the wheel does not fit. Warnings count too, since an index has a wheel for each CUDA that it serves."""
    processors = frozenset(re.sub(r"^[a-z]+[0-9]*(_[0-9]+)*_", "", tag.platform) for tag in wheel.tags)
    torch = (wheel.serves, wheel.cuda, wheel.cxx11_abi)
    is_stable = wheel.torch_range is not None
    needs = WheelNeeds(wheel.tags, wheel.requires_python, processors, wheel.glibc, *torch, wheel.code, is_stable)
    return [finding.evidence for finding in misfits(needs, machine)]
