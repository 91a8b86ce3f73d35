"""Where two wheels differ: the file and, in a binary, the section."""

import io
import zipfile
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

_SHOWN = 80


@dataclass(frozen=True)
class Difference:
    file: str
    """The file's path within the wheel. It is empty for a difference in the archive itself."""
    sections: list[str]
    detail: str

    def __str__(self) -> str:
        return f"{self.file or 'the archive'}: {self.detail}"


def wheel_differences(built: Path, rebuilt: Path) -> list[Difference]:
    if (built.name, built.read_bytes()) == (rebuilt.name, rebuilt.read_bytes()):
        return []
    found = [] if built.name == rebuilt.name else [Difference("", [], f"the rebuilt wheel is named {rebuilt.name}")]
    with zipfile.ZipFile(built) as first, zipfile.ZipFile(rebuilt) as second:
        ours, theirs = ({member.filename: member for member in each.infolist()} for each in (first, second))
        for name in sorted(ours.keys() | theirs.keys()):
            if name not in ours or name not in theirs:
                found.append(Difference(name, [], f"only the {'first' if name in ours else 'rebuilt'} wheel has it"))
            elif (one := first.read(name)) != (other := second.read(name)):
                found.append(_in_binary(name, one, other) or _in_text(name, one, other))
            elif ours[name].external_attr != theirs[name].external_attr:
                found.append(Difference(name, [], "its permissions differ"))
    # RECORD holds the others' hashes, so it always differs with them.
    causes = [each for each in found if not each.file.endswith(".dist-info/RECORD")]
    return causes or found or [Difference("", [], "its files are the same, but packed otherwise, as by another zlib")]


def _in_binary(name: str, one: bytes, other: bytes) -> Difference | None:
    try:
        first, second = _sections(one), _sections(other)
    except (ELFError, OverflowError):
        return None
    names = [section for section in {**first, **second} if first.get(section) != second.get(section)]
    # The build id is a hash of the rest.
    names = [section for section in names if section != ".note.gnu.build-id"] or names
    detail = f"it differs in {', '.join(names)}" if names else "it differs outside its sections, in headers or padding"
    return Difference(name, names, detail)


def _sections(content: bytes) -> dict[str, list[bytes]]:
    found: dict[str, list[bytes]] = {}
    for section in ELFFile(io.BytesIO(content)).iter_sections():
        start, size = section["sh_offset"], section["sh_size"]
        data = b"%d" % size if section["sh_type"] == "SHT_NOBITS" else content[start : start + size]
        found.setdefault(section.name, []).append(data)
    return found


def _in_text(name: str, one: bytes, other: bytes) -> Difference:
    if b"\0" in one + other:
        offset = next(index for index, (a, b) in enumerate(zip_longest(one, other)) if a != b)
        return Difference(name, [], f"it differs from byte {offset}")
    lines = enumerate(zip_longest(one.splitlines(True), other.splitlines(True), fillvalue=b""), 1)
    number, pair = next((number, pair) for number, pair in lines if pair[0] != pair[1])
    was, now = (line.decode(errors="replace").rstrip("\n")[:_SHOWN] for line in pair)
    return Difference(name, [], f"line {number} was {was!r}, and is now {now!r}")
