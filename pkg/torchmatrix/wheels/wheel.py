"""A wheel, unpacked."""

import base64
import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from email.parser import HeaderParser
from functools import cached_property
from pathlib import Path

from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from torchmatrix.errors import BadInput
from torchmatrix.files.archive import unpack
from torchmatrix.files.atomic import file_sha256
from torchmatrix.host.cache import scratch_folder
from torchmatrix.wheels.binary import Binary, read_binary

_FIX = "Name a .whl file as it was built or downloaded."


@dataclass(frozen=True)
class Wheel:
    file_name: str
    root: Path

    @property
    def identifier(self) -> str:
        """The package's name, as a file name or a module's name spells it."""
        return parse_wheel_filename(self.file_name)[0].replace("-", "_")

    @cached_property
    def dist_info(self) -> Path:
        folders = [folder for folder in self.root.glob("*.dist-info") if (folder / "METADATA").is_file()]
        if len(folders) != 1 or not (folders[0] / "WHEEL").is_file():
            raise BadInput("it does not hold one .dist-info with METADATA and WHEEL", _FIX, place=self.file_name)
        return folders[0]

    @cached_property
    def binaries(self) -> list[Binary]:
        binaries = []
        for path in self.files():
            try:
                binaries.append(read_binary(self.root / path, path))
            except ValueError as error:
                raise BadInput(f"{path} is damaged: {error}", _FIX, place=self.file_name) from error
        return list(filter(None, binaries))

    def files(self) -> list[str]:
        return sorted(path.relative_to(self.root).as_posix() for path in self.root.rglob("*") if path.is_file())

    def headers(self, name: str) -> Message:
        return HeaderParser().parsestr((self.dist_info / name).read_text(encoding="utf-8", errors="replace"))

    def set_headers(self, name: str, fields: Mapping[str, list[str]]) -> None:
        """Replace fields of a metadata file where each first occurs, and leave the other lines as they are."""
        head, _, body = (self.dist_info / name).read_bytes().replace(b"\r\n", b"\n").partition(b"\n\n")
        pending = {key.lower().encode(): [f"{key}: {each}".encode() for each in fields[key]] for key in fields}
        lines = []
        for entry in re.split(rb"\n(?![ \t])", head.rstrip(b"\n")):
            key = entry.partition(b":")[0].lower()
            lines += pending.get(key, [entry])
            if key in pending:
                pending[key] = []
        lines += [line for left in pending.values() for line in left]
        (self.dist_info / name).write_bytes(b"\n".join(lines) + b"\n\n" + body)

    def renamed(self, version: Version, number: int, tags: Sequence[Tag]) -> "Wheel":
        """Give it another version, build tag and tags, wherever it states them. This object is then out of date."""
        stem, build = f"{self.identifier}-{version}", [str(number)] if number else []
        self.set_headers("METADATA", {"Version": [str(version)]})
        self.set_headers("WHEEL", {"Build": build, "Tag": list(map(str, tags))})
        for suffix in (".data", ".dist-info"):
            if (old := self.dist_info.with_suffix(suffix)).exists():
                old.rename(self.root / (stem + suffix))
        pythons, abis = (".".join(sorted({getattr(tag, part) for tag in tags})) for part in ("interpreter", "abi"))
        return Wheel("-".join([stem, *build, pythons, abis, f"{tags[0].platform}.whl"]), self.root)

    def record_rows(self) -> dict[str, tuple[str, str]]:
        """The hash and size that RECORD must give for each file."""
        rows = {}
        for path in self.files():
            digest = base64.urlsafe_b64encode(bytes.fromhex(file_sha256(self.root / path))).rstrip(b"=")
            rows[path] = (f"sha256={digest.decode()}", str((self.root / path).stat().st_size))
        return rows | {f"{self.dist_info.name}/RECORD": ("", "")}

    def pack(self, folder: Path) -> Path:
        """Write the wheel with a new RECORD.

        Its bytes depend only on the files' names, contents and executable bits.
        """
        record = io.StringIO()
        rows = dict(sorted(self.record_rows().items(), key=lambda row: (".dist-info/" in row[0], row[0])))
        csv.writer(record, lineterminator="\n").writerows((path, *row) for path, row in rows.items())
        (self.dist_info / "RECORD").write_text(record.getvalue(), encoding="utf-8")
        with zipfile.ZipFile(folder / self.file_name, "w") as archive:
            for path in rows:
                member = zipfile.ZipInfo(path, (1980, 1, 2, 0, 0, 0))
                member.external_attr = (0o100755 if (self.root / path).stat().st_mode & 0o100 else 0o100644) << 16
                archive.writestr(member, (self.root / path).read_bytes(), zipfile.ZIP_DEFLATED)
        return folder / self.file_name


@contextmanager
def unpacked(file: Path) -> Iterator[Wheel]:
    if not file.is_file():
        raise BadInput("it is a folder" if file.is_dir() else "there is no such file", _FIX, place=str(file))
    try:
        parse_wheel_filename(file.name)
    except InvalidWheelFilename as error:
        raise BadInput(str(error), _FIX, place=str(file)) from error
    with scratch_folder() as scratch:
        try:
            zipfile.ZipFile(file).close()
            unpack(file, scratch)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
            raise BadInput(f"it is not a whole zip file: {error}", _FIX, place=str(file)) from error
        yield Wheel(file.name, scratch)
