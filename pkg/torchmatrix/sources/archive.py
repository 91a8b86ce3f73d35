"""Unpack an sdist. Nothing is written outside the folder."""

import tarfile
import zipfile
from pathlib import Path

from torchmatrix.errors import BadInput


def unpack_sdist(archive: Path, target: Path) -> None:
    """Put the project at `target`, without the folder that usually wraps it."""
    unpacked = target.with_name(target.name + ".unpacked")
    try:
        unpack(archive, unpacked)
    except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        cause = f"cannot unpack it: {str(error).splitlines()[0]}"
        raise BadInput(cause, "Name a folder, or a .tar.gz or .zip of one.", place=archive.name) from error
    entries = list(unpacked.iterdir())
    is_wrapped = len(entries) == 1 and entries[0].is_dir() and not entries[0].is_symlink()
    (entries[0] if is_wrapped else unpacked).rename(target)


def unpack(archive: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if zipfile.is_zipfile(archive) and not tarfile.is_tarfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            for member in zipped.infolist():
                path = Path(zipped.extract(member, folder))
                if member.external_attr >> 16 & 0o100:
                    path.chmod(0o755)
        return
    with tarfile.open(archive) as tar:
        if hasattr(tarfile, "data_filter"):
            tar.extractall(folder, filter="data")
            return
        # Debian 12's Python, among others, predates that filter.
        for entry in tar:
            base = folder / entry.name
            places = [base, *([base.parent / entry.linkname] if entry.issym() else [folder / entry.linkname])]
            if entry.isdev() or not all(place.resolve().is_relative_to(folder.resolve()) for place in places):
                raise tarfile.TarError(f"{entry.name!r} would be outside the folder")
            entry.mode = 0o755 if entry.isdir() or entry.mode & 0o100 else 0o644
            tar.extract(entry, folder, numeric_owner=True)
