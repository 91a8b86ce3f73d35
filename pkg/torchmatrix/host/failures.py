"""Turn any error into one that can be shown to the user. This is the only place that recognises a full disk."""

import errno
import os
import re
from pathlib import Path

from torchmatrix.errors import MachineLacks, TorchmatrixError
from torchmatrix.host.cache import cache_root

# Other programs report a full disk in the C library's words; Docker and Podman write them in lower case.
_FULL = re.compile("no space left on device|disk quota exceeded", re.IGNORECASE)
_IS_FULL = "the disk is full"


def as_failure(error: TorchmatrixError | OSError) -> TorchmatrixError:
    if isinstance(error, OSError):
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            # Of a copy's two paths, the second is the one that is written.
            return full_disk(str(error.filename2 or error.filename or ""))
        place = str(error.filename or "")
        return MachineLacks(error.strerror or str(error), "Check the path and its permissions.", place=place)
    if not error.cause.startswith(_IS_FULL) and (said := tells_of_full_disk(error.cause)):
        # An error's place is not always a path: it can be a combination, or a line of the matrix.
        is_path = os.path.lexists(error.place) and str(cache_root()) not in said
        return full_disk(error.place if is_path else "", said)
    return error


def tells_of_full_disk(output: str) -> str | None:
    """The line of a program's output that reports a full disk, if there is one."""
    return next((line.strip() for line in output.splitlines() if _FULL.search(line)), None)


def place_of_work(engine: str) -> str:
    """Where the steps of a build or a test write."""
    return str(cache_root()) if engine == "local" else f"the storage of {engine}"


def full_disk(place: str, said: str = "") -> MachineLacks:
    """The error for a full disk. An empty `place` means the cache, since every other write names its path."""
    place = place or str(cache_root())
    if Path(place).is_relative_to(cache_root()):
        fix = "Free some with `torchmatrix clean --all`, or set TORCHMATRIX_CACHE to a folder on a larger disk."
    else:
        fix = "Free some room there, and run this again."
    return MachineLacks(f"{_IS_FULL}: {said}" if said else _IS_FULL, fix, place=place)
