"""An environment on this machine whose programs get some more variables."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.engines.protocol import Access, Base, Environment, Workspace
from torchmatrix.host.process import Finished, Log
from torchmatrix.inside.shared.layout import Layout


@dataclass(frozen=True)
class Extended:
    inner: Environment
    variables: Mapping[str, str]
    programs: Path | None
    """A folder to put first on PATH."""

    @property
    def engine(self) -> str:
        return self.inner.engine

    @property
    def layout(self) -> Layout:
        return self.inner.layout

    @property
    def base(self) -> Base:
        return self.inner.base

    @contextmanager
    def workspace(self, access: Access) -> Iterator[Workspace]:
        prefix = ["env", *(f"{name}={value}" for name, value in self.variables.items())]
        prefix += ["/bin/sh", "-c", 'PATH="${0:+$0:}$PATH" exec "$@"', str(self.programs or "")]
        with self.inner.workspace(access) as workspace:
            yield _Prefixed(workspace, prefix)


@dataclass(frozen=True)
class _Prefixed:
    inner: Workspace
    prefix: Sequence[str]

    @property
    def path(self) -> str:
        return self.inner.path

    def copy_in(self, file: Path, name: str) -> None:
        self.inner.copy_in(file, name)

    def run(self, argv: Sequence[str], log: Log, timeout: float | None = None) -> Finished:
        return self.inner.run([*self.prefix, *argv], log, timeout)

    def attach(self, argv: Sequence[str]) -> int:
        return self.inner.attach([*self.prefix, *argv])

    def copy_out(self, name: str, file: Path) -> None:
        self.inner.copy_out(name, file)
