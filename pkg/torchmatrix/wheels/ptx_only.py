"""Take the machine code out of a wheel, so that every GPU has to compile its PTX."""

import struct
from pathlib import Path

from elftools.elf.elffile import ELFFile

from torchmatrix.compat.arch import Arch
from torchmatrix.wheels.wheel import unpacked

_MAGIC = struct.pack("<I", 0xBA55ED50)
_PTX = 1


def keep_only_ptx(file: Path, arch: Arch, folder: Path) -> Path:
    """Copy a wheel with only this arch's PTX. A GPU would prefer any machine code, and the evidence would be wrong."""
    with unpacked(file) as wheel:
        for path in (wheel.root / binary.path for binary in wheel.binaries if binary.entries):
            with path.open("rb") as stream:
                section = ELFFile(stream).get_section_by_name(".nv_fatbin")
            assert section
            content, end = bytearray(path.read_bytes()), section["sh_offset"] + section["sh_size"]
            position = content.find(_MAGIC, section["sh_offset"], end)
            while position >= 0:
                position = content.find(_MAGIC, _reduce(content, position, int(arch.number)), end)
            path.write_bytes(content)
        return wheel.pack(folder)


def _reduce(content: bytearray, position: int, arch: int) -> int:
    """Reduce one fat binary to the arch's PTX, in place, since other code holds its address. Returns its old end."""
    header_size, size = struct.unpack_from("<6xHQ", content, position)
    start = entry = position + header_size
    kept = bytearray()
    while entry < start + size:
        kind, entry_size, payload_size, its_arch = struct.unpack_from("<H2xIQ12xI", content, entry)
        if (kind, its_arch) == (_PTX, arch):
            kept += content[entry : entry + entry_size + payload_size]
        entry += entry_size + payload_size
    if kept:
        struct.pack_into("<Q", content, position + 8, len(kept))
        content[start : start + size] = kept.ljust(size, b"\0")
    return int(start + size)
