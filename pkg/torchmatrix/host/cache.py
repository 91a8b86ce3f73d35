"""The cache folder that all runs on this machine share, and locks that are released even if a process is killed."""

import os
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from torchmatrix.errors import MachineLacks
from torchmatrix.files.atomic import fingerprint, remove_tree

_COMPLETE = ".complete"
_IN_USE = ".in-use"


def cache_root() -> Path:
    if chosen := os.environ.get("TORCHMATRIX_CACHE"):
        return Path(chosen).expanduser().resolve()
    from platformdirs import user_cache_path

    return user_cache_path("torchmatrix").resolve()


def cache_folder(name: str) -> Path:
    folder = cache_root() / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        fix = "Set TORCHMATRIX_CACHE to a folder that you can write to."
        raise MachineLacks(f"cannot use the cache: {error.strerror}", fix, place=str(cache_root())) from error
    return folder


@contextmanager
def locked(subject: Path) -> Iterator[None]:
    """Wait until no other run on this machine works on `subject`."""
    from filelock import FileLock, Timeout

    from torchmatrix.host.process import raise_if_cancelled

    lock = FileLock(cache_folder("locks") / fingerprint(subject.resolve())[:32])
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.5)
        except Timeout:
            raise_if_cancelled()
    try:
        yield
    finally:
        lock.release()


def cached_folder(
    kind: str, name: str, fill: Callable[[Path], object], is_intact: Callable[[Path], bool] = Path.is_dir
) -> Path:
    """A folder of the cache, filled once. It is filled in place, because environments cannot be moved."""
    folder = cache_folder(kind) / name

    def is_ready() -> bool:
        return (folder / _COMPLETE).exists() and is_intact(folder)

    if not is_ready():
        with locked(folder):
            if not is_ready():
                (folder / _COMPLETE).unlink(missing_ok=True)
                remove_tree(folder)
                folder.mkdir()
                try:
                    fill(folder)
                except Exception:
                    remove_tree(folder)
                    raise
                (folder / _COMPLETE).touch()
    return folder


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty folder for one step. Those that killed runs left behind are removed first."""
    from filelock import FileLock

    parent = cache_folder("work")
    with ExitStack() as stack:
        with locked(parent):
            sweep_scratch()
            folder = Path(tempfile.mkdtemp(prefix="", dir=parent))
            stack.enter_context(FileLock(folder / _IN_USE))
        stack.callback(_remove_scratch, folder)
        (folder / "w").mkdir()
        yield folder / "w"


@contextmanager
def lasting_folder(name: str, kept: Collection[str]) -> Iterator[Path]:
    """An empty folder that has the same path each time, in which the entries `kept` stay until the next time.

    Runs that overlap get folders with different numbers.
    """
    from filelock import FileLock, Timeout

    for number in count():
        folder = cache_folder("shells") / f"{name}-{number}"
        lock = FileLock(folder.with_suffix(_IN_USE), timeout=0)
        with suppress(Timeout):
            lock.acquire()
            break
    try:
        remove_tree(folder)
        folder.mkdir()
        yield folder
    finally:
        for entry in (entry for entry in folder.glob("*") if entry.name not in kept):
            remove_tree(entry) if entry.is_dir() else entry.unlink()
        lock.release()


def sweep_scratch() -> int:
    """Remove abandoned scratch folders, and count those in use. The caller holds the lock of `work`."""
    from filelock import FileLock, Timeout

    in_use = 0
    for folder in cache_folder("work").iterdir():
        try:
            with FileLock(folder / _IN_USE, timeout=0):
                remove_tree(folder)
        except Timeout:
            in_use += 1
    return in_use


def _remove_scratch(folder: Path) -> None:
    remove_tree(folder / "w")
    with locked(folder.parent):
        remove_tree(folder)
