"""The requests and results of the steps in `inside.probe`."""

from __future__ import annotations

from dataclasses import dataclass, field

from .messages import Message, Request


@dataclass(frozen=True)
class Device(Message):
    name: str
    arch: str


@dataclass(frozen=True)
class GpuFacts(Message):
    gpus: list[Device] = field(default_factory=list)
    driver: str | None = None
    driver_cuda: str | None = None
    """The newest CUDA that the driver was made for."""


@dataclass(frozen=True)
class GpuRequest(Request[GpuFacts]):
    module = "probe.gpus"


@dataclass(frozen=True)
class TorchFacts(Message):
    """What is known of an interpreter's torch. Every field is None if there is no torch."""

    version: str | None = None
    """torch's version, with its label (like +cu124) if it has one."""
    cuda: str | None = None
    cxx11_abi: bool | None = None
    site: str | None = None
    """The folder that holds the torch package."""
    error: str | None = None
    """Why a torch that is installed cannot be imported."""


@dataclass(frozen=True)
class PythonFacts(Message):
    executable: str
    python: str
    abi: str
    glibc: str | None
    sites: list[str]
    has_headers: bool
    path: list[str] = field(default_factory=list)
    library_path: list[str] = field(default_factory=list)
    """The folders of LD_LIBRARY_PATH from which Python, torch or the driver was loaded."""
    markers: dict[str, str] = field(default_factory=dict)
    target: str = ""
    """Where packages get installed."""
    is_managed: bool = False
    """Whether the system's package manager owns this Python, and has closed it to installers (PEP 668)."""
    user_base: str | None = None


@dataclass(frozen=True)
class ProbeResult(Message):
    python: PythonFacts
    torch: TorchFacts
    machine: GpuFacts


@dataclass(frozen=True)
class ProbeRequest(Request[ProbeResult]):
    module = "probe.interpreter"

    with_torch: bool = True


@dataclass(frozen=True)
class ImportResult(Message):
    places: dict[str, list[str]] = field(default_factory=dict)
    failed: str | None = None
    """The first module that could not be imported."""
    error: str = ""


@dataclass(frozen=True)
class ImportRequest(Request[ImportResult]):
    module = "probe.imports"

    modules: list[str]
    find_only: bool = False


@dataclass(frozen=True)
class BinaryNeeds(Message):
    """What one binary takes from outside its own package."""

    path: str
    is_library: bool
    libraries: list[str]
    symbols: list[str]
    versions: dict[str, str]
    """For each symbol that has one, its version, like GLIBC_2.14."""
    folders: list[str] = field(default_factory=list)
    """The folders of its RUNPATH."""


@dataclass(frozen=True)
class LoadReport(Message):
    missing_libraries: list[str] = field(default_factory=list)
    missing_symbols: dict[str, str] = field(default_factory=dict)
    """The demangled name of each symbol that was not found."""
    missing_versions: list[str] = field(default_factory=list)
    lacks_driver: bool = False
    load_error: str = ""


@dataclass(frozen=True)
class LinkageResult(Message):
    torch: TorchFacts
    binaries: dict[str, LoadReport]


@dataclass(frozen=True)
class LinkageRequest(Request[LinkageResult]):
    module = "probe.linkage"

    binaries: list[BinaryNeeds]
    wheel: str | None = None
    """A file of the workspace that holds the binaries. With it, they are also loaded."""
    cuda_home: str | None = None


@dataclass(frozen=True)
class StableAbiResult(Message):
    added: dict[str, str]
    """For each symbol that torch's stable headers declare, the release that added it, or "" if they name none."""


@dataclass(frozen=True)
class StableAbiRequest(Request[StableAbiResult]):
    module = "probe.stable_abi"

    symbols: list[str]
