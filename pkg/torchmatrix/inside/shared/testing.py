"""The requests and results of the steps in `inside.testing`, and the manifest of a bundle."""

from __future__ import annotations

from dataclasses import dataclass, field

from .messages import Message, Request

WATCHER = "launches.so"
"""The library, in the workspace, that notes which binaries launch kernels."""


@dataclass(frozen=True)
class WatcherRequest(Request[None]):
    module = "testing.launches"

    gcc: str


@dataclass(frozen=True)
class TrialResult(Message):
    status: str
    reason: str | None = None
    counts: dict[str, int] | None = None
    junit: str | None = None
    launches: list[dict[str, list[str]]] = field(default_factory=list)
    """For each wheel, its binaries that launched a kernel, and the archs of the GPUs that they did so on."""


@dataclass(frozen=True)
class TrialRequest(Request[TrialResult]):
    """Install wheels of the workspace, and run the test command on its `tests.tar`."""

    module = "testing.runtests"

    wheels: list[str]
    command: str
    torch: str | None
    """The version that pip must leave in place. None installs the wheels without pip and without their dependencies."""
    watch: bool
    sanitizer: str | None
    driver_stub: str | None = None
    """The toolkit's stub of the driver's library, on a machine that has no GPU."""


@dataclass(frozen=True)
class BundledTrial(Message):
    variant: str | None
    files: list[str]
    wheels: list[dict[str, object]]
    """The package and hashes of each, which go into the results unchanged."""


@dataclass(frozen=True)
class BundledCombination(Message):
    id: str
    python: str
    torch: str
    cuda: str
    cxx11_abi: bool
    needs: list[str]
    """The packages that the other machine must have beside torch."""
    trials: list[BundledTrial]


@dataclass(frozen=True)
class Bundle(Message):
    command: str
    require_gpu: bool
    sanitize: bool
    minutes: float | None
    combinations: list[BundledCombination]
    version: int = 1
