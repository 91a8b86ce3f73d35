"""A store in a folder."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from torchmatrix.blobs.store import Stored
from torchmatrix.errors import BadInput
from torchmatrix.files.atomic import file_sha256, write_whole


class Folder:
    def __init__(self, root: Path) -> None:
        if root.exists() and not root.is_dir():
            raise BadInput(f"{root} is a file", "Name a folder, which need not exist yet.")
        self._root = root.resolve()

    def listing(self, folder: str) -> dict[str, int]:
        sizes = {}
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(self._path(folder)) as entries:
            for entry in entries:
                if not entry.name.startswith(".") and entry.is_file():
                    sizes[folder + entry.name] = entry.stat().st_size
        return sizes

    def read(self, key: str) -> Stored | None:
        try:
            data = self._path(key).read_bytes()
        except FileNotFoundError:
            return None
        return Stored(data, hashlib.sha256(data).hexdigest())

    def size(self, key: str) -> int | None:
        return path.stat().st_size if (path := self._path(key)).is_file() else None

    def add(self, key: str, file: Path) -> bool:
        with self._alone():
            if not (path := self._path(key)).exists():
                write_whole(path, file.read_bytes())
        return file_sha256(path) == file_sha256(file)

    def swap(self, key: str, data: bytes, old: Stored | None) -> bool:
        with self._alone():
            if is_unchanged := self.read(key) == old:
                write_whole(self._path(key), data)
        return is_unchanged

    def _path(self, key: str) -> Path:
        if not (path := self._root / key).resolve().is_relative_to(self._root):
            raise BadInput("a link leads out of the folder", "Remove that link.", place=str(path))
        return path

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Lock out other writers. Locking the folder itself needs no shared cache, and leaves no lock file to serve."""
        self._root.mkdir(parents=True, exist_ok=True)
        folder = os.open(self._root, os.O_RDONLY)
        try:
            # NFS cannot lock a folder. The pages still end up right there, because each publisher checks them last.
            with suppress(OSError):
                fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)
