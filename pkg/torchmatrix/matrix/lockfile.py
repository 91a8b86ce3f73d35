"""matrix.lock: names, versions, builds and hashes. It holds no URL, so it works behind any mirror."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, StringConstraints

from torchmatrix.files.versioned import Record, read_record

Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
Digest = Annotated[str, StringConstraints(pattern=r"^sha256:[0-9a-f]{64}$")]
# A conda package is named by its file, `linux-64/ninja-1.13.2-h171cf75_1.conda`; a Python package as `pip==25.0`.
PackageName = Annotated[str, StringConstraints(pattern=r"^((linux-64|noarch)/)?\w[\w.+!=-]*$")]
Hashes = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}( [0-9a-f]{64})*$")]

Pins = dict[PackageName, Hashes]
"""For each package, the SHA-256 of each file that is accepted for it."""

CHANGED_HASH_FIX = (
    "The mirror or matrix.lock has been changed. If you trust the mirror, run `torchmatrix lock --upgrade`."
)


class PackageSet(Record):
    request: list[str]
    """What was asked for. When the matrix asks for something else, the set is stale."""
    packages: Pins


class SourcePin(Record):
    request: Sha256
    """A hash of `project`, which may be a URL."""
    revision: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{40,64}$")]
    """The sdist's SHA-256, or the commit."""


class Lock(Record):
    version: int = 1
    torch: dict[str, Annotated[str, StringConstraints(pattern=r"^[0-9]+\.[0-9]+\.[0-9]+$")]] = Field(
        default_factory=dict
    )
    source: SourcePin | None = None
    images: dict[str, Digest] = Field(default_factory=dict)
    combinations: dict[str, dict[str, str]] = Field(default_factory=dict)
    """For each combination, the name of the set that fills each part of its environment."""
    sets: dict[str, PackageSet] = Field(default_factory=dict)


def read_lock(path: Path) -> Lock:
    if not path.exists():
        return Lock()
    return read_record(path, Lock, "Restore it from version control, or run `torchmatrix lock --upgrade`.")
