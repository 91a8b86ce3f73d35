"""The compiler cache on this machine. A workspace gets one package's part, and what it adds is copied back."""

import io
import os
import re
import sys
import tarfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from torchmatrix.blobs.choice import open_store
from torchmatrix.blobs.store import Store
from torchmatrix.compat.versions import cuda_tag
from torchmatrix.engines.steps import Steps
from torchmatrix.errors import TorchmatrixError
from torchmatrix.files.atomic import write_whole
from torchmatrix.host import process
from torchmatrix.host.cache import cache_folder, locked
from torchmatrix.host.network import redact
from torchmatrix.inside.shared.cache_entries import GIVEN, MADE, USED, is_sound

REMOTE = "TORCHMATRIX_REMOTE_CACHE"

_VERSION = "v1"
_PACKAGE_BYTES = 2**30
_ALL_BYTES = 5 * 2**30
_KEY = re.compile(r"[0-9a-f]{64}")
_RACES = 5


@dataclass(frozen=True)
class PackageCache:
    """The entries of one package on one CUDA version, whatever the engine, Python and torch."""

    cuda: str
    package: str

    @property
    def name(self) -> str:
        return f"{cuda_tag(self.cuda)}-{re.sub(r'[^a-z0-9]+', '-', self.package.lower())[:100]}"

    @property
    def folder(self) -> Path:
        return cache_folder(f"compiled/{_VERSION}/{self.name}")

    def pack(self, file: IO[bytes]) -> None:
        with tarfile.open(fileobj=file, mode="w") as archive:
            for entry in _newest(self.folder.glob("[!.]*"), _PACKAGE_BYTES)[0]:
                # Another run may be trimming the cache.
                with suppress(FileNotFoundError), entry.open("rb") as content:
                    member = tarfile.TarInfo(entry.name)
                    member.size = os.fstat(content.fileno()).st_size
                    archive.addfile(member, content)

    def take(self, file: IO[bytes], *, replace: bool) -> set[str]:
        """Add an archive's undamaged entries to the cache. Returns their keys, and the keys that it marks as used."""
        keys, folder = set(), self.folder
        with suppress(tarfile.TarError, EOFError), tarfile.open(fileobj=file, mode="r:") as archive:
            for member in archive:
                name = member.name.removeprefix("./")
                key = name.removesuffix(USED)
                content = archive.extractfile(member) if member.isreg() and _KEY.fullmatch(key) else None
                if content and name != key:
                    with suppress(FileNotFoundError):
                        os.utime(folder / key)
                        keys.add(key)
                elif content and is_sound(key, data := content.read()):
                    if replace or not (folder / key).exists():
                        write_whole(folder / key, data)
                    keys.add(key)
        return keys


def trim(package_bytes: int = _PACKAGE_BYTES, all_bytes: int = _ALL_BYTES) -> None:
    """Cut the cache down to its size limits, removing the least recently used entries first."""
    root = cache_folder("compiled")
    with locked(root):
        for folder in root.glob("*/*/"):
            for entry in _newest(folder.iterdir(), package_bytes)[1]:
                entry.unlink(missing_ok=True)
        for entry in _newest(root.glob("*/*/*"), all_bytes)[1]:
            entry.unlink(missing_ok=True)


@contextmanager
def compiler_cache(cache: PackageCache, steps: Steps, warn: Callable[[str], None]) -> Iterator[None]:
    """Copy the cache into the workspace before a step, and new entries back after it, even if it failed.

    A fault of the cache gives a warning, and never fails the build.
    """
    archive, workspace = steps.scratch / "compiled.tar", steps.workspace
    remote, shared = None, set[str]()
    with _or_warn(f"cannot read {REMOTE}", warn):
        if named := _Remote.named():
            remote, shared = named, named.fetch(cache)
    with _or_warn("cannot read the compiler cache", warn):
        with archive.open("wb") as file:
            cache.pack(file)
        workspace.copy_in(archive, archive.name)
        unpack = f"mkdir -p compiled/{GIVEN} compiled/{MADE} && tar -xmf compiled.tar -C compiled/{GIVEN}"
        workspace.run(["sh", "-c", f"{unpack} --no-same-owner; rm compiled.tar"], process.discard)
    keys = set[str]()
    try:
        yield
    finally:
        with process.finishing(), _or_warn("cannot add to the compiler cache", warn):
            workspace.run(["tar", "-cf", "compiled.tar", "-C", f"compiled/{MADE}", "."], process.discard)
            workspace.copy_out(archive.name, archive)
            with archive.open("rb") as file:
                keys = cache.take(file, replace=True)
            trim()
        # After Ctrl-C, nobody wants to wait for an upload.
        if remote and keys - shared and not isinstance(sys.exc_info()[1], KeyboardInterrupt):
            with _or_warn(f"cannot write to {REMOTE}", warn):
                remote.add(cache)


@dataclass(frozen=True)
class _Remote:
    """The remote cache. It has one archive for each package, so a build needs one read and at most one write."""

    store: Store

    @classmethod
    def named(cls) -> "_Remote | None":
        target = os.environ.get(REMOTE)
        if target and "://" in target and not target.startswith("s3://"):
            raise TorchmatrixError(f"{redact(target)} is neither a folder nor s3://BUCKET/PREFIX")
        return cls(open_store(target)) if target else None

    def fetch(self, cache: PackageCache) -> set[str]:
        stored = self.store.read(f"{_VERSION}/{cache.name}.tar")
        return cache.take(io.BytesIO(stored.data), replace=False) if stored else set()

    def add(self, cache: PackageCache) -> None:
        """Upload the package's cache, merged with whatever other machines have added in the meantime."""
        for _ in range(_RACES):
            stored = self.store.read(key := f"{_VERSION}/{cache.name}.tar")
            if stored:
                cache.take(io.BytesIO(stored.data), replace=False)
            cache.pack(packed := io.BytesIO())
            if self.store.swap(key, packed.getvalue(), stored):
                return


@contextmanager
def _or_warn(what: str, warn: Callable[[str], None]) -> Iterator[None]:
    try:
        yield
    except (TorchmatrixError, OSError) as error:
        warn(f"{what}, and going on without: {error.cause if isinstance(error, TorchmatrixError) else error}")


def _newest(files: Iterable[Path], limit: int) -> tuple[list[Path], list[Path]]:
    """Split the files into the most recently used ones that fit in `limit` bytes, and the others."""
    found = []
    for file in files:
        with suppress(FileNotFoundError):
            status = file.stat()
            found.append((status.st_mtime_ns, status.st_size, file))
    fitting: list[Path] = []
    others: list[Path] = []
    for _, size, file in sorted(found, reverse=True):
        (fitting if size <= limit else others).append(file)
        limit -= size if size <= limit else 0
    return fitting, others
