"""Files by key. Every write is whole and conditional, which is what lets several writers run at once."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Stored:
    data: bytes
    tag: str
    """Changes whenever the content does."""


class Store(Protocol):
    def keys(self, folder: str) -> set[str]:
        """Of the files directly in a folder like `records/`."""

    def read(self, key: str) -> Stored | None: ...

    def size(self, key: str) -> int | None:
        """None if it is absent."""

    def add(self, key: str, file: Path) -> bool:
        """Never replaces. Whether the key now holds these very bytes."""

    def swap(self, key: str, data: bytes, old: Stored | None) -> bool:
        """Replaces only what was read. False if another writer wrote first."""
