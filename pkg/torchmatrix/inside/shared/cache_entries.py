"""The format of an entry of the compiler cache, and the folders in which a workspace has them."""

from __future__ import annotations

import hashlib
import json
import zlib
from typing import Dict

Entry = Dict[str, bytes]
"""Named contents, like a step's output files and its messages."""

MESSAGES = "<messages>"
"""The name in an entry of what the step printed."""

GIVEN, MADE, USED = "given", "made", ".used"
_FORMAT = b"torchmatrix-compiled-1\n"
_SEAL_SIZE = len(_FORMAT) + 32


def is_sound(key: str, data: bytes) -> bool:
    """Whether an entry's data is undamaged, and was stored under this key."""
    return data.startswith(_seal(key, memoryview(data)[_SEAL_SIZE:]))


def encode(key: str, entry: Entry) -> bytes:
    sizes = json.dumps({name: len(content) for name, content in entry.items()}).encode()
    packer = zlib.compressobj(1)
    body = b"".join(map(packer.compress, [sizes, b"\n", *entry.values()])) + packer.flush()
    return _seal(key, body) + body


def decode(key: str, data: bytes) -> Entry | None:
    if not is_sound(key, data):
        return None
    whole = zlib.decompress(memoryview(data)[_SEAL_SIZE:], bufsize=8 * len(data))
    entry, offset = {}, whole.index(b"\n") + 1
    for name, size in json.loads(whole[:offset]).items():
        entry[name] = whole[offset : offset + size]
        offset += size
    return entry


def _seal(key: str, body: bytes | memoryview) -> bytes:
    digest = hashlib.sha256(key.encode())
    digest.update(body)
    return _FORMAT + digest.digest()
