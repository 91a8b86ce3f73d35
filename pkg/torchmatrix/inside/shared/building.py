"""The requests and results of the steps in `inside.building`."""

from __future__ import annotations

from dataclasses import dataclass, field

from .layout import Layout
from .messages import Message, Request

COMPILED = "torchmatrix: compiled "
"""The start of the line that a step prints for each file that it has compiled."""
FIRST_ERROR = "torchmatrix: first error: "
"""The start of the line that gives an error in the project's own code, before an ordinary compile has confirmed it."""


@dataclass(frozen=True)
class Shim(Message):
    """How the compiler wrapper applies a rule for old code. compat/data/old_code/README.md describes the fields."""

    rule: str
    note: str
    needs_torch: bool
    in_sources: str
    unless: str
    header: str
    identifier: str
    error: str
    include: str
    flags: dict[str, list[str]]
    arguments: list[list[str]]


@dataclass(frozen=True)
class Policy(Message):
    """What the compiler wrapper is to do."""

    targets: list[str]
    """The planned code, like sm_86 and compute_86."""
    archs_are_named: bool
    cxx_min: int | None
    mend: list[str]
    """The kinds of mending that are on."""
    system_libraries: bool
    """Whether the project needs headers and libraries that apt installed."""
    plain: bool
    """Whether every speed-up and cache is off."""
    old_code: dict[str, str] = field(default_factory=dict)
    """The rules for old code that are on, and the note to record when each is used."""
    shims: list[Shim] = field(default_factory=list)
    allow_changed_results: bool = False
    debug: str = ""
    """For a wheel that keeps its symbols and gets line numbers, the folder in which a debugger finds its sources."""


@dataclass(frozen=True)
class Toolchain(Message):
    """All that is needed to put the wrapper in the compilers' place. It names no folder of a workspace."""

    layout: Layout
    policy: Policy
    jobs: int
    jobs_are_named: bool
    """Whether the user chose `jobs`. If so, it holds even where a container's limits suggest fewer."""
    variables: dict[str, str]
    cluster: str = ""
    """The socket through which the host sends steps to a cluster."""
    remote_jobs: int = 0
    """The files that may be in progress beyond `jobs`, because they wait for the cluster."""


@dataclass(frozen=True)
class PackageBuild(Message):
    name: str
    subdirectory: str
    backend: str
    backend_path: list[str]
    history: str | None
    """What `git describe` says of the checkout, if the build asks git."""
    scm_version: str | None


@dataclass(frozen=True)
class CompilerCall(Message):
    file: str
    phase: str
    """`compile` or `link`."""
    how: str
    """`stock`, `pruned`, `cached`, or `kernels cached` where only the host's part was compiled."""
    failed: bool
    seconds: float
    cpu_seconds: float
    targets: list[str]
    """The GPU code that its output was to hold."""
    entries: list[str]
    """The SHA-256 of each piece of GPU code that it does hold."""


@dataclass(frozen=True)
class CompileCommand(Message):
    """An entry of compile_commands.json."""

    file: str
    arguments: list[str]


@dataclass(frozen=True)
class FirstError(Message):
    line: str


@dataclass(frozen=True)
class Mending(Message):
    kind: str
    note: str
    file: str = ""


@dataclass(frozen=True)
class Refusal(Message):
    cause: str
    fix: str


@dataclass(frozen=True)
class CompileResult(Message):
    wheel: str | None
    """The name of the raw wheel in the workspace's `wheel/`. None if the build failed."""
    refusal: Refusal | None
    calls: list[CompilerCall]
    mendings: list[Mending]
    installed: list[str]
    """What the project itself installed with pip."""
    gcc: str
    nvcc: str
    commands: list[CompileCommand] = field(default_factory=list)


@dataclass(frozen=True)
class CompileRequest(Request[CompileResult]):
    """Build a package of the workspace's `source.tar`."""

    module = "building.build"

    toolchain: Toolchain
    package: PackageBuild
    needs: list[PackageBuild]
    """The packages of the same project that are built first, in order."""
    setup_args: list[str]


@dataclass(frozen=True)
class FailedBuildRequest(Request[int]):
    """Open a shell where a `CompileRequest` has just failed."""

    module = "building.failed_build"

    prompt: str
    terminal: str


@dataclass(frozen=True)
class ShellRequest(Request[int]):
    module = "building.shell"

    toolchain: Toolchain
    prompt: str
    command: list[str]
    layered: bool
    """Whether the shell gets a venv of its own, so that pip's changes end with it. Not so under `--python`."""
    python_rules: list[list[object]] = field(default_factory=list)
    """The rules for the Python modules under the shell's folder, as `import_hook` takes them."""
