"""The protocol of a store of files. Every write is atomic and conditional, so several writers can run at once."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Stored:
    data: bytes
    tag: str
    """A version marker, like an ETag, that changes whenever the content does."""


class Store(Protocol):
    def listing(self, folder: str) -> dict[str, int]:
        """The key and size of each file that lies directly in a folder like `records/`."""

    def read(self, key: str) -> Stored | None: ...

    def size(self, key: str) -> int | None:
        """The file's size in bytes, or None if it is absent."""

    def add(self, key: str, file: Path) -> bool:
        """Store the file unless the key exists. Returns whether the key now holds the same bytes as the file."""

    def swap(self, key: str, data: bytes, old: Stored | None) -> bool:
        """Write `data` if the key still holds `old`. Returns False if another writer wrote first."""
