"""A project's files, as they go into a build."""

import hashlib
import os
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from torchmatrix.files.archive import leads_inside
from torchmatrix.files.atomic import file_sha256

# 1980-01-02: the earliest day that a zip file can hold in every time zone.
EPOCH = 315_619_200


@dataclass(frozen=True)
class Tree:
    root: Path
    files: tuple[str, ...]

    @cached_property
    def sha256(self) -> str:
        """A hash of the files' names, contents and executable bits. Times, owners and the root's path do not count."""
        digest = hashlib.sha256()
        for member, path in self._members(self.files):
            content = member.linkname if member.issym() else file_sha256(path)
            digest.update(os.fsencode(f"{member.name}\0{member.mode:o}\0{content}\0"))
        return digest.hexdigest()

    def under(self, paths: Iterable[str]) -> "Tree":
        prefixes = tuple("" if path == "." else f"{path}/" for path in paths)
        return Tree(self.root, tuple(file for file in self.files if f"{file}/".startswith(prefixes)))

    def without(self, paths: Iterable[str]) -> "Tree":
        left_out = set(self.under(paths).files)
        return Tree(self.root, tuple(file for file in self.files if file not in left_out))

    def only(self, files: Iterable[str]) -> "Tree":
        return Tree(self.root, tuple(sorted(set(files).intersection(self.files))))

    def pack(self, archive: Path) -> None:
        with tarfile.open(archive, "w") as tar:
            for member, path in self._members(self.files):
                if member.issym():
                    tar.addfile(member)
                else:
                    with path.open("rb") as file:
                        tar.addfile(member, file)

    def _members(self, files: Iterable[str]) -> Iterator[tuple[tarfile.TarInfo, Path]]:
        for name in files:
            path = self.root / name
            member = tarfile.TarInfo(name)
            member.mtime = EPOCH
            if path.is_symlink() and leads_inside(path, self.root):
                member.type = tarfile.SYMTYPE
                member.linkname = os.path.relpath(os.path.realpath(path), os.path.realpath(path.parent))
            elif path.is_file():
                status = path.stat()
                member.size, member.mode = status.st_size, 0o755 if status.st_mode & 0o100 else 0o644
            else:
                # A link to a folder elsewhere, such as a data set, is not part of the project.
                continue
            yield member, path
