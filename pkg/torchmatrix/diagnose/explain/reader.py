"""Read a log of any size and encoding as blocks of UTF-8 without colour codes."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

BLOCK_BYTES = 1 << 20
MARGIN_BYTES = 16 << 10

# UTF-32 comes first because its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_ESCAPE = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-~])")
# Pagers, browsers and syslog write the escape character in these ways.
_SPELLED_ESCAPES = (b"^[[", "␛[".encode(), b"\\x1b[", b"\\033[", b"\\u001b[", b"#033[")
_SPELLED_COLOUR = re.compile(b"(?:%s)[0-9;]*[mK]" % b"|".join(map(re.escape, _SPELLED_ESCAPES)))
# torch 1.x reports the output of a failed JIT build as the repr of a bytes object.
_BYTES_REPR = re.compile(rb"Error building extension '\w+': b['\"].*")
_REPR_ESCAPES = ((rb"\n", b"\r"), (rb"\xe2\x80\x98", b"'"), (rb"\xe2\x80\x99", b"'"), (rb"\'", b"'"))


@dataclass(frozen=True)
class Block:
    """`data[start:end]` is this block's own text; the rest is context borrowed from its neighbours."""

    data: bytes
    start: int
    end: int
    first_line: int

    def line_number(self, offset: int) -> int:
        return self.first_line + self.data.count(b"\n", self.start, offset)


def read_blocks(stream: BinaryIO, size: int = BLOCK_BYTES) -> Iterator[Block]:
    before, own, ahead, line = b"", b"", b"", 1
    for piece in _whole_lines(_utf8(stream, size)):
        ahead += _plain(piece)
        if len(ahead) < MARGIN_BYTES:
            continue
        if own:
            yield Block(before + own + ahead[:MARGIN_BYTES], len(before), len(before) + len(own), line)
        before, own, ahead, line = own[-MARGIN_BYTES:], ahead, b"", line + own.count(b"\n")
    yield Block(before + own + ahead, len(before), len(before) + len(own) + len(ahead), line)


def _fill(stream: BinaryIO, size: int) -> bytes:
    """Read `size` bytes, or up to the end. One read from a pipe may return fewer long before the pipe ends."""
    data = bytearray()
    while len(data) < size and (more := stream.read(size - len(data))):
        data += more
    return bytes(data)


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    sample = head[:4096]
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if max(even, odd) > len(sample) / 4 and min(even, odd) < len(sample) / 20:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _utf8(stream: BinaryIO, size: int) -> Iterator[bytes]:
    raw = _fill(stream, max(size, 4096))
    encoding = _wide_encoding(raw)
    decoder = codecs.getincrementaldecoder(encoding)("replace") if encoding else None
    # CR ends a line only in a log with no LF. Otherwise it redraws a progress bar, and editors count no line.
    cr_ends_lines = b"\n" not in raw and b"\r" in raw and len(raw) < max(size, 4096)
    while raw:
        data = decoder.decode(raw).encode() if decoder else raw
        # Dropping NULs also recovers UTF-16 that PowerShell appended to a UTF-8 file.
        data = data.replace(b"\0", b"")
        yield data.replace(b"\r", b"\n") if cr_ends_lines else data
        raw = _fill(stream, size)


def _whole_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        rest += chunk
        cut = rest.rfind(b"\n") + 1
        if len(rest) - cut > BLOCK_BYTES:
            cut = len(rest)
        yield rest[:cut]
        rest = rest[cut:]
    yield rest


def _plain(data: bytes) -> bytes:
    if b"\x1b" in data:
        data = _ESCAPE.sub(b"", data)
    if any(spelling[:1] in data and spelling in data for spelling in _SPELLED_ESCAPES):
        data = _SPELLED_COLOUR.sub(b"", data)
    if b"\\" in data:
        data = _BYTES_REPR.sub(_unescape, data)
    return data.replace(b"\xc2\xa0", b" ") if b"\xc2" in data else data


def _unescape(match: re.Match[bytes]) -> bytes:
    """Undo the escapes of a bytes repr. Line ends become CR, which splits messages but keeps the line numbers."""
    text = match[0]
    for escape, meaning in _REPR_ESCAPES:
        text = text.replace(escape, meaning)
    return text
