"""What every engine does: prepare an environment, and in it copy in, run, copy out and remove."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from torchmatrix.errors import MachineLacks
from torchmatrix.host.process import Finished, Log
from torchmatrix.inside.shared.layout import Layout
from torchmatrix.inside.shared.resources import Resources
from torchmatrix.packages.recipe import Recipe, Request

Pull = Literal["missing", "never", "always"]


@dataclass(frozen=True)
class EngineOptions:
    name: str = "auto"
    base_image: str | None = None
    pull: Pull = "missing"
    setup_network: str | None = None
    image_cache: str | None = None
    """A repository from which prepared images are pulled and, with `push_images`, to which they are pushed."""
    push_images: bool = False


@dataclass(frozen=True)
class Access:
    """What a workspace may reach. The local engine is no sandbox, and only passes or withholds settings."""

    network: bool = False
    gpus: bool = False
    mount: Path | None = None
    """For a shell: the folder to work in, as the calling user."""
    lasting: tuple[str, ...] = ()
    """For a shell: the workspace has the same path each time, and the local engine leaves these entries in it."""


@dataclass(frozen=True)
class Base:
    """What an environment was really made from."""

    image: str | None = None
    image_id: str | None = None
    digest: str | None = None
    dockerfile_sha256: str | None = None


class BaseUnavailable(MachineLacks):
    """The base image cannot be pulled, or does not fit on the disk. Only this error lets `auto` fall back."""


class Workspace(Protocol):
    """An empty folder in an environment. When it is closed, its programs are stopped and it is emptied."""

    @property
    def path(self) -> str: ...

    def copy_in(self, file: Path, name: str) -> None: ...

    def run(self, argv: Sequence[str], log: Log, timeout: float | None = None) -> Finished: ...

    def attach(self, argv: Sequence[str]) -> int:
        """Run on the user's terminal."""

    def copy_out(self, name: str, file: Path) -> None: ...


class Environment(Protocol):
    @property
    def engine(self) -> str: ...

    @property
    def layout(self) -> Layout: ...

    @property
    def base(self) -> Base: ...

    def workspace(self, access: Access) -> AbstractContextManager[Workspace]: ...


class Engine(Protocol):
    @property
    def name(self) -> str: ...

    def resources(self) -> Resources: ...

    def requests(self, recipe: Recipe) -> Mapping[str, Request]:
        """The parts that `prepare` needs pins for, in the order in which they can be resolved."""

    def prepare(self, recipe: Recipe, log: Log) -> Environment: ...


@dataclass(frozen=True)
class Choice:
    engine: Engine
    reason: str
    fallback: Engine | None = None
    """The engine to use when a base image is unavailable. There is none if the user named an engine."""
