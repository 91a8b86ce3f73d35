"""The GPU code in an ELF file. The headers of a fat binary are never compressed, so no CUDA tool is needed."""

from __future__ import annotations

import hashlib
import mmap
import struct
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Iterator, Sequence

_ELF = b"\x7fELF\x02\x01"
_ARCHIVE = b"!<arch>\n"
_MEMBER_HEADER = 60
_MAGIC = struct.pack("<I", 0xBA55ED50)
_KINDS = {1: "compute", 2: "sm"}
_ARCH_SPECIFIC = 1 << 20
_FAMILY_SPECIFIC = 1 << 21


@dataclass(frozen=True)
class Entry:
    target: str
    """`sm_86` for machine code, `compute_86` for PTX."""
    sha256: str


def gpu_entries(path: str) -> list[Entry]:
    """Of an ELF file or a static library; empty for any other file. Raises ValueError for a damaged one.

    Relocatable device code does not count: no GPU can run it until it has been through a device link.
    """
    with _mapped(path, (_ELF, _ARCHIVE)) as data:
        if data is None:
            return []
        sections = [section for base in _elf_starts(data) for section in _sections(data, base, b".nv_fatbin")]
        return [entry for start, end in sections for entry in _entries(data, start, end)]


def elf_sections(path: str, names: Sequence[bytes]) -> list[bytes]:
    """The contents of the named sections, or none if it is no ELF file. Raises ValueError for a damaged file."""
    with _mapped(path, (_ELF,)) as data:
        return [data[start:end] for name in names for start, end in _sections(data, 0, name)] if data else []


@contextmanager
def _mapped(path: str, signs: tuple[bytes, ...]) -> Iterator[mmap.mmap | None]:
    with open(path, "rb") as file:
        if not file.read(8).startswith(signs):
            yield None
            return
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            try:
                yield data
            except (struct.error, IndexError, OverflowError) as error:
                raise ValueError("its sections are damaged") from error


def _elf_starts(data: mmap.mmap) -> Iterator[int]:
    if data[: len(_ELF)] == _ELF:
        yield 0
        return
    position = len(_ARCHIVE)
    while position + _MEMBER_HEADER <= len(data):
        size = abs(int(data[position + 48 : position + 58]))
        position += _MEMBER_HEADER
        if data[position : position + len(_ELF)] == _ELF:
            yield position
        position += size + size % 2


def _sections(data: mmap.mmap, base: int, wanted: bytes) -> list[tuple[int, int]]:
    table, size, count, names_index = struct.unpack_from("<Q10xHHH", data, base + 0x28)
    if not table:
        return []
    if size < 64:
        raise ValueError("its sections are damaged")

    def header(index: int) -> tuple[int, ...]:
        return struct.unpack_from("<I20xQQI", data, base + table + index * size)

    # An object with very many sections keeps these two numbers in its first section header.
    count = count or header(0)[2]
    names = base + header(header(0)[3] if names_index == 0xFFFF else names_index)[1]
    headers = map(header, range(count))
    return [
        (base + start, base + start + length)
        for name, start, length, _ in headers
        if data[names + name : names + name + len(wanted) + 1] == wanted + b"\0"
    ]


def _entries(data: mmap.mmap, start: int, end: int) -> Iterator[Entry]:
    position = data.find(_MAGIC, start, end)
    while position >= 0:
        header_size, size = struct.unpack_from("<6xHQ", data, position)
        position += max(header_size, 16)
        stop = position + size
        while position < stop:
            kind, entry_size, payload_size, arch, flags = struct.unpack_from("<H2xIQ12xI8xQ", data, position)
            payload = position + entry_size
            position = payload + payload_size
            if entry_size < 48 or position > end:
                raise ValueError("its GPU code is damaged")
            if kind in _KINDS:
                suffix = "a" if flags & _ARCH_SPECIFIC else "f" if flags & _FAMILY_SPECIFIC else ""
                yield Entry(f"{_KINDS[kind]}_{arch}{suffix}", hashlib.sha256(data[payload:position]).hexdigest())
        position = data.find(_MAGIC, stop, end)
