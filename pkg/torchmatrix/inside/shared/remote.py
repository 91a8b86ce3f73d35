"""A compiler step that runs on another machine, and how it travels from the wrapper to the host and on to a worker.

The wrapper connects to the host's socket and reads one byte. After `GO` it sends the step and reads the result. Both
have the form of a cache entry, so they are compressed and carry a checksum. An empty result means that the wrapper
must run the step itself.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass

from .cache_entries import Entry, decode, encode

GO, BUSY, NO_WORKERS = b"g", b"b", b"n"
# These stand for folders that differ on a worker. No argument or variable can hold a NUL of its own.
SCRATCH, COMPILERS, CUDA = "\0scratch\0", "\0compilers\0", "\0cuda\0"
_STEP, _RESULT = "<step>", "<result>"


@dataclass(frozen=True)
class RemoteStep:
    argv: list[str]
    variables: dict[str, str]
    outputs: list[str]
    """The names of the files that it writes into its scratch folder."""


def pack_step(step: RemoteStep, inputs: Entry) -> bytes:
    return encode(_STEP, {_STEP: json.dumps(asdict(step)).encode(), **inputs})


def unpack_step(data: bytes) -> tuple[RemoteStep, Entry]:
    inputs = decode(_STEP, data)
    if inputs is None:
        raise ValueError("a step arrived damaged")
    return RemoteStep(**json.loads(inputs.pop(_STEP))), inputs


def pack_result(entry: Entry) -> bytes:
    return encode(_RESULT, entry)


def unpack_result(data: bytes) -> Entry | None:
    return decode(_RESULT, data)
