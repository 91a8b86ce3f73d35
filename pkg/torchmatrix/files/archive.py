"""Unpack an untrusted archive. Nothing is written outside the folder, or through a link."""

import lzma
import os
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from torchmatrix.errors import BadInput

MAX_BYTES = 16 << 30
MAX_MEMBERS = 1_000_000
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)


class Refused(zipfile.BadZipFile):
    """The archive holds something unsafe, such as a path outside its folder, or is too large."""


@dataclass(frozen=True)
class _Member:
    name: str
    mode: int
    size: int
    open: Callable[[], IO[bytes] | None]
    link: str = ""


def unpack_sdist(archive: Path, target: Path) -> None:
    """Put the project at `target`, without the folder that usually wraps it."""
    unpacked = target.with_name(target.name + ".unpacked")
    try:
        unpack(archive, unpacked, links=True)
    except (*_DAMAGE, OSError) as error:
        # gzip and bz2 report damage as an OSError with no number; those with one are about this machine.
        if isinstance(error, OSError) and error.errno:
            raise
        cause = f"cannot unpack it: {str(error).partition(chr(10))[0]}"
        raise BadInput(cause, "Name a folder, or a .tar.gz or .zip of one.", place=archive.name) from error
    entries = [entry for entry in unpacked.iterdir() if entry.name != "__MACOSX"]
    is_wrapped = len(entries) == 1 and entries[0].is_dir() and not entries[0].is_symlink()
    (entries[0] if is_wrapped else unpacked).rename(target)


def unpack(archive: Path, folder: Path, *, links: bool = False) -> None:
    """Unpack a tar or zip file, leaving out links that lead outside.

    Without `links`, a zip's links become plain files, as they do for pip.
    """
    folder.mkdir(parents=True, exist_ok=True)
    is_zip = zipfile.is_zipfile(archive) and not tarfile.is_tarfile(archive)
    pending: dict[Path, str] = {}
    size = 0
    for count, member in enumerate(_zip_members(archive, links) if is_zip else _tar_members(archive)):
        size += member.size
        if size > MAX_BYTES or count >= MAX_MEMBERS:
            raise Refused(f"it holds more than {MAX_BYTES >> 30} GiB, or {MAX_MEMBERS:,} files")
        path = folder / _inner(member.name)
        try:
            (path if stat.S_ISDIR(member.mode) else path.parent).mkdir(parents=True, exist_ok=True)
            if member.link:
                pending[path] = member.link
            elif not stat.S_ISDIR(member.mode):
                _write(member, path)
        except (FileExistsError, IsADirectoryError, NotADirectoryError):
            raise Refused(f"{member.name!r} is both a file and a folder") from None
    _make_links(pending, folder)


def _inner(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        raise Refused(f"{name!r} would be outside the folder")
    if len(os.fsencode(name)) > 2048 or any(len(os.fsencode(part)) > 255 for part in path.parts):
        raise Refused(f"the name {name!r:.80} is too long")
    return path


def _write(member: _Member, path: Path) -> None:
    content = member.open()
    if content is None:
        raise Refused(f"{member.name!r} is a device or a pipe")
    with content, path.open("wb") as file:
        shutil.copyfileobj(content, file)
    path.chmod(0o755 if member.mode & 0o100 else 0o644)


def _make_links(links: dict[Path, str], folder: Path) -> None:
    """Create the links after all files, so that none is written through one. Then remove those that lead outside."""
    for path, target in links.items():
        if os.path.lexists(path):
            raise Refused(f"{path.relative_to(folder).as_posix()!r} is both a link and a file or folder")
        path.symlink_to(target)
    for path in [path for path in links if not leads_inside(path, folder)]:
        path.unlink()


def leads_inside(link: Path, folder: Path) -> bool:
    return Path(os.path.realpath(link)).is_relative_to(os.path.realpath(folder))


def _zip_members(archive: Path, links: bool) -> Iterator[_Member]:
    with zipfile.ZipFile(archive) as zipped:
        for entry in zipped.infolist():
            mode = stat.S_IFDIR if entry.is_dir() else entry.external_attr >> 16
            is_link = links and stat.S_ISLNK(mode) and entry.file_size < 4096
            link = os.fsdecode(zipped.read(entry)) if is_link else ""
            yield _Member(entry.filename, mode, entry.file_size, partial(zipped.open, entry), link)


def _tar_members(archive: Path) -> Iterator[_Member]:
    with tarfile.open(archive) as tar:
        sizes: dict[str, int] = {}
        for entry in tar:
            if entry.islnk() and os.path.normpath(entry.linkname) not in sizes:
                raise Refused(f"{entry.name!r} is a hard link to {entry.linkname!r}, which is no file of the archive")
            size = sizes[os.path.normpath(entry.linkname)] if entry.islnk() else entry.size
            if entry.isfile() or entry.islnk():
                sizes[os.path.normpath(entry.name)] = size
            mode = stat.S_IFDIR if entry.isdir() else stat.S_IMODE(entry.mode)
            yield _Member(entry.name, mode, size, partial(tar.extractfile, entry), entry.linkname * entry.issym())
