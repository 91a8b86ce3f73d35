"""Make an environment work in another folder and with another umask, so that `verify` can vary both."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.engines.extended import Extended
from torchmatrix.engines.protocol import Access, Environment, Workspace
from torchmatrix.host import process
from torchmatrix.host.process import Finished, Log

_FOLDER = "built/once/more"


def other_umask() -> int:
    os.umask(own := os.umask(0o077))
    return 0o002 if own == 0o077 else 0o077


class Elsewhere(Extended):
    def __init__(self, inner: Environment, umask: int) -> None:
        super().__init__(inner, {"TORCHMATRIX_UMASK": f"{umask:03o}"}, None)

    @contextmanager
    def workspace(self, access: Access) -> Iterator[Workspace]:
        with super().workspace(access) as workspace:
            workspace.run(["mkdir", "-p", _FOLDER], process.discard)
            yield _Moved(workspace)


@dataclass(frozen=True)
class _Moved:
    inner: Workspace

    @property
    def path(self) -> str:
        return f"{self.inner.path}/{_FOLDER}"

    def copy_in(self, file: Path, name: str) -> None:
        self.inner.copy_in(file, f"{_FOLDER}/{name}")

    def run(self, argv: Sequence[str], log: Log, timeout: float | None = None) -> Finished:
        return self.inner.run(self._there(argv), log, timeout)

    def attach(self, argv: Sequence[str]) -> int:
        return self.inner.attach(self._there(argv))

    def copy_out(self, name: str, file: Path) -> None:
        self.inner.copy_out(f"{_FOLDER}/{name}", file)

    def _there(self, argv: Sequence[str]) -> list[str]:
        return ["sh", "-c", 'umask "$TORCHMATRIX_UMASK" && cd "$0" && exec "$@"', self.path, *argv]
