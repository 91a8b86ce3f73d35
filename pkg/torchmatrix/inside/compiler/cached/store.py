"""The compiler cache as a workspace sees it: the entries that were copied in, and those that will be copied out."""

from __future__ import annotations

import hashlib
import json
import os

from ...shared.cache_entries import GIVEN, MADE, USED, Entry, decode, encode


def key_of(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(part if isinstance(part, bytes) else json.dumps(part).encode()).digest())
    return digest.hexdigest()


def content_of(file: str) -> bytes:
    """Read a file's bytes. Over thousands of headers, pathlib's overhead would exceed the reading itself."""
    with open(file, "rb", buffering=0) as stream:
        return stream.read()


def is_replaceable(output: str | None) -> bool:
    """Whether `output` is absent or a regular file, so that `deliver` can write it as a compiler would."""
    if not output or output.startswith(("-", "/dev/")):
        return False
    return os.path.isfile(output) or not os.path.lexists(output)


def deliver(output: str, content: bytes, mode: int = 0o666) -> None:
    if os.path.lexists(output):
        os.remove(output)
    with open(os.open(output, os.O_CREAT | os.O_WRONLY, mode), "wb") as file:
        file.write(content)


class Store:
    def __init__(self, folder: str) -> None:
        self._given, self._made = os.path.join(folder, GIVEN), os.path.join(folder, MADE)
        os.makedirs(self._made, exist_ok=True)

    def get(self, key: str) -> Entry | None:
        """The entry under this key, or None if it is absent or damaged."""
        for folder in (self._made, self._given):
            try:
                with open(os.path.join(folder, key), "rb") as file:
                    entry = decode(key, file.read())
            except OSError:
                continue
            if entry is not None:
                open(os.path.join(self._made, key + USED), "w").close()
                return entry
        return None

    def put(self, key: str, entry: Entry) -> None:
        partial = os.path.join(self._made, f"{os.urandom(8).hex()}.partial")
        with open(partial, "wb") as file:
            file.write(encode(key, entry))
        os.replace(partial, os.path.join(self._made, key))
