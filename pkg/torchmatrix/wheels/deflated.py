"""Add a file to a zip. Compressing a large binary takes seconds, so the result can be kept for the next build."""

import hashlib
import os
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from torchmatrix.files.atomic import fingerprint, write_whole

_WORTH_KEEPING = 1 << 20
_NAME_IS_UTF8 = 1 << 11


def add_deflated(archive: zipfile.ZipFile, member: zipfile.ZipInfo, content: bytes, cache: Path | None) -> None:
    """As `ZipFile.writestr` does, which cannot be given what is compressed already."""
    packed = _kept(content, cache) if cache and len(content) >= _WORTH_KEEPING else _deflate(content)
    member.compress_type, member.CRC = zipfile.ZIP_DEFLATED, zlib.crc32(content)
    member.file_size, member.compress_size = len(content), len(packed)
    member.flag_bits = 0 if member.filename.isascii() else _NAME_IS_UTF8
    assert archive.fp is not None
    member.header_offset = archive.fp.tell()
    archive.fp.writelines([member.FileHeader(), packed])
    archive.filelist.append(member)
    archive.start_dir = archive.fp.tell()


def _kept(content: bytes, cache: Path) -> bytes:
    file = cache / fingerprint([zlib.ZLIB_RUNTIME_VERSION, hashlib.sha256(content).hexdigest()])
    with suppress(OSError):
        stored = file.read_bytes()
        if stored[:32] == hashlib.sha256(packed := stored[32:]).digest():
            os.utime(file)
            return packed
    packed = _deflate(content)
    with suppress(OSError):
        write_whole(file, hashlib.sha256(packed).digest() + packed)
    return packed


def _deflate(content: bytes) -> bytes:
    packer = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    return packer.compress(content) + packer.flush()
