"""The edits of the source stage, as the adjustments of one wheel."""

import zipfile
import zlib
from pathlib import Path

from torchmatrix.compat import old_code
from torchmatrix.inside.shared.building import CompilerCall, Mending
from torchmatrix.sources.cpp_files import CPP_ENDINGS, own_cpp, with_included
from torchmatrix.sources.mending import mendings_of
from torchmatrix.sources.package import Package
from torchmatrix.sources.script import Script
from torchmatrix.sources.source import Source


def edits_in(
    wheel: Path | None, original: Source, source: Source, package: Package, calls: list[CompilerCall]
) -> list[Mending]:
    """A file that this build neither compiled, ran nor packed does not count, so it leaves the wheel's bytes alone."""
    if not (changes := mendings_of(source)):
        return []
    root = source.tree.root
    compiled = {call.file for call in calls if call.phase == "compile"}
    if not compiled <= set(original.tree.files):
        # A file that the build generated may have been made from any of the package's own.
        compiled.update(own_cpp(original.tree, package.folders))
    read = with_included(original.tree, compiled)
    scripts = {script.path for folder in package.folders for script in Script(root / folder / "setup.py").reach()[0]}
    packed = _checksums(wheel) if wheel else set()

    def counts(file: str) -> bool:
        path = root / file
        if file.endswith(CPP_ENDINGS):
            return file in read
        if not file.endswith(".py") or path in scripts or not path.is_file():
            return True
        return zlib.crc32(path.read_bytes()) in packed if wheel else path.name != "setup.py"

    return [
        Mending(change.kind, old_code.rules()[change.kind].mend, file)
        for change in changes
        for file in change.files
        if counts(file)
    ]


def _checksums(wheel: Path) -> set[int]:
    with zipfile.ZipFile(wheel) as archive:
        return {member.CRC for member in archive.infolist()}
