"""The edits of the source stage, as the adjustments of one wheel."""

import zipfile
import zlib
from pathlib import Path

from torchmatrix.compat import old_code
from torchmatrix.inside.shared.building import Mending
from torchmatrix.sources.mending import mendings_of
from torchmatrix.sources.package import Package
from torchmatrix.sources.script import Script
from torchmatrix.sources.source import Source


def edits_in(wheel: Path | None, source: Source, package: Package) -> list[Mending]:
    """Python that is neither packed nor run by this build does not count, so it leaves the wheel's bytes alone."""
    root = source.tree.root
    scripts = {script.path for folder in package.folders for script in Script(root / folder / "setup.py").reach()[0]}
    packed = _checksums(wheel) if wheel else set()

    def counts(file: str) -> bool:
        path = root / file
        if not file.endswith(".py") or path in scripts or not path.is_file():
            return True
        return zlib.crc32(path.read_bytes()) in packed if wheel else path.name != "setup.py"

    return [
        Mending(change.kind, old_code.rules()[change.kind].mend, file)
        for change in mendings_of(source)
        for file in change.files
        if counts(file)
    ]


def _checksums(wheel: Path) -> set[int]:
    with zipfile.ZipFile(wheel) as archive:
        return {member.CRC for member in archive.infolist()}
