"""`install --editable`: put what was built into the clone, and turn the wheel into one that leads there.

No file that the project has is rewritten. Its old Python is mended as it is imported.
"""

import json
import posixpath
import re
import shutil
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from torchmatrix.compat.old_code import Rule
from torchmatrix.files.atomic import remove_tree, write_whole
from torchmatrix.inside.shared import import_hook
from torchmatrix.sources.old_python.edits import hook_rules
from torchmatrix.sources.package import Package
from torchmatrix.sources.source import Source
from torchmatrix.wheels.label import set_search_paths
from torchmatrix.wheels.wheel import Wheel

_GENERATED = b"# Generated for torch.utils.ffi."


@dataclass(frozen=True)
class Clone:
    source: Source
    package: Package
    site: Path

    @property
    def root(self) -> Path:
        return self.source.home

    def put_in_place(self, wheel: Wheel, rules: Mapping[str, Rule], folder: Path, note: Callable[[str], None]) -> None:
        """Write the new wheel into `folder`, under the name of the old."""
        files = [file for file in wheel.files() if not re.match(r"[^/]+\.(dist-info|data)/", file)]
        places = {top: self._place_of(top, files) for top in sorted({file.partition("/")[0] for file in files})}
        binaries = {binary.path: binary for binary in wheel.binaries}
        for file in files:
            top, _, inner = file.partition("/")
            target = self.root / places[top] / inner
            if binary := binaries.get(file):
                # From the clone, torch's libraries are not where the wheel would have found them.
                installed = str((self.site / file).parent)
                moved = (posixpath.normpath(path.replace("$ORIGIN", installed)) for path in binary.search_paths)
                set_search_paths(wheel, binary, tuple(dict.fromkeys([*binary.search_paths, *moved])))
                note(f"{self.package.name}: built {target.relative_to(self.root)}")
            if binary or not target.exists() or target.read_bytes().startswith(_GENERATED):
                write_whole(target, (wheel.root / file).read_bytes())
                shutil.copymode(wheel.root / file, target)
        for top in places:
            remove_tree(wheel.root / top) if (wheel.root / top).is_dir() else (wheel.root / top).unlink()
        self._add_hook(wheel, places, rules)
        wheel.pack(folder)

    def _place_of(self, top: str, files: list[str]) -> str:
        """Where a top-level file or folder of the wheel lies in the project: where most of its modules are."""
        inner = [file.partition("/")[2] for file in files if file.partition("/")[0] == top and file.endswith(".py")]
        folder = self.package.subdirectory
        own = [file for file in self.source.tree.under([folder]).files if file.endswith(".py")]
        if inner == [""]:
            return min((file for file in own if PurePosixPath(file).name == top), key=len, default=f"{folder}/{top}")
        found = Counter(
            f"/{file}".removesuffix(f"/{each}")[1:] or "."
            for file in own
            for each in inner
            if f"/{file}".endswith(f"/{each}")
        )
        script = "".join(path.read_text(errors="replace") for path in self._scripts)
        # A folder of another name counts only if the project says that it renames one.
        named = [
            place
            for place in found
            if PurePosixPath(place).name == top or re.search(rf"package.dir[^}}]*\b{re.escape(top)}\b", script)
        ]
        best = max(named, key=lambda place: (found[place], PurePosixPath(place).name == top, -len(place)), default="")
        return best or posixpath.normpath(f"{folder}/{top}")

    @property
    def _scripts(self) -> list[Path]:
        folder = self.source.tree.root / self.package.subdirectory
        return [folder / name for name in ("setup.py", "setup.cfg", "pyproject.toml") if (folder / name).is_file()]

    def _add_hook(self, wheel: Wheel, places: Mapping[str, str], rules: Mapping[str, Rule]) -> None:
        name = "_editable_" + wheel.file_name.partition("-")[0].lower().replace(".", "_")
        import_hook.copy_to(str(wheel.root / name), hook_rules(rules))
        paths = {top: self.root / place for top, place in places.items()}
        renamed = {top: str(path) for top, path in paths.items() if path.name != top or path == self.root}
        folders = sorted({str(path.parent) for top, path in paths.items() if top not in renamed})
        lines = [folder if _is_plain(folder) else f"import sys; sys.path.append({folder!a})" for folder in folders]
        lines.append(f"import {name}; {name}.install({str(self.root)!a}, {renamed!a})")
        (wheel.root / f"{name}.pth").write_text("".join(f"{line}\n" for line in lines))
        origin = {"url": (self.root / self.package.subdirectory).as_uri(), "dir_info": {"editable": True}}
        (wheel.dist_info / "direct_url.json").write_text(json.dumps(origin))


def _is_plain(path: str) -> bool:
    """Whether it can be a line of a .pth file, which editors and type checkers read too."""
    return path.isascii() and path.isprintable() and path == path.strip()
