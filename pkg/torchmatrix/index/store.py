"""Where an index is kept. Every write is whole and conditional, which is what lets publishers run at once."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from torchmatrix.errors import BadInput, MachineLacks
from torchmatrix.network import redact


@dataclass(frozen=True)
class Stored:
    data: bytes
    tag: str
    """Changes whenever the content does."""


class Store(Protocol):
    def keys(self, folder: str) -> set[str]:
        """Of the files directly in a folder like `records/`."""

    def read(self, key: str) -> Stored | None: ...

    def add(self, key: str, file: Path) -> bool:
        """Never replaces. Whether the key now holds these very bytes."""

    def swap(self, key: str, data: bytes, old: Stored | None) -> bool:
        """Replaces only what was read. False if another publisher wrote first."""


def open_store(target: str) -> Store:
    if target.startswith("s3://"):
        try:
            from torchmatrix.index.s3 import Bucket
        except ModuleNotFoundError as error:
            raise MachineLacks(
                "publishing to S3 needs boto3", "Run `pip install boto3` where torchmatrix is installed."
            ) from error
        return Bucket(target)
    if not target or "://" in target or target.startswith(("github:", "s3:")):
        fix = "Name a folder or s3://BUCKET/PREFIX. GitHub Releases go in --files-to."
        raise BadInput(f"an index cannot be written to {redact(target)!r}", fix, place="--to")
    from torchmatrix.index.folder import Folder

    return Folder(Path(target).expanduser())
