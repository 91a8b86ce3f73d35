"""Checkpoints and data sets that lie among the sources. A build gets them only if something says that it needs them."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath

from torchmatrix.files.tree import Tree
from torchmatrix.sources.script import Script

LARGE_BYTES = 32 << 20

_BUILD_FILE = re.compile(
    r"(^|/)(setup\.(py|cfg)|pyproject\.toml|MANIFEST\.in|CMakeLists\.txt|meson\.build|(GNU)?[Mm]akefile|.*\.(cmake|mk))$"
)
_CODE = re.compile(
    r"\.(py[xi]?|pxd|c|cc|cpp|cxx|cu|cuh|h|hh|hpp|hxx|inc|inl|ipp|tcc|s|f|f90|in|sh|o|a|so(\.[0-9]+)*|ptx|cubin|fatbin)$",
    re.IGNORECASE,
)
# With one of these, a wheel can get a file of a Python package without any script naming that file.
_SHIPS_DATA = re.compile(r"""package.data|build-backend\s*=\s*["'](?!setuptools)|setuptools.scm|\bgraft\b|-include\b""")


@dataclass(frozen=True)
class LargeData:
    path: str
    """A file, or a folder that holds no code."""
    bytes: int
    needed_by: str | None
    """The build file that seems to need it. Without one, it is left out."""

    def __str__(self) -> str:
        subject = f"{self.path} ({self.bytes / 1e6:,.0f} MB)"
        if self.needed_by:
            return f"{subject} is copied for every build, as {self.needed_by} may need it. If not, have git ignore it"
        return f"{subject} is left out of the build. If that needs it, name it in `build.include`, or with --include"


def find_large_data(tree: Tree, include: Collection[str]) -> tuple[LargeData, ...]:
    """Find the large data files and folders in a tree, apart from those that `include` names."""
    files = tree.without(path for path in include if path != ".").files
    code = {file for file in files if _CODE.search(file) or _BUILD_FILE.search(file)}
    with_code = {str(folder) for file in {*code, *include} for folder in PurePosixPath(file).parents}
    sizes: Counter[str] = Counter()
    for file in (file for file in files if file not in code and (tree.root / file).is_file()):
        folders = (file[:index] for index, character in enumerate(file) if character == "/")
        item = next((folder for folder in folders if folder not in with_code), file)
        sizes[item] += (tree.root / file).stat().st_size
    large = sorted(path for path, size in sizes.items() if size >= LARGE_BYTES)
    texts = _build_texts(tree) if large else {}
    return tuple(LargeData(path, sizes[path], _needed_by(path, tree, texts)) for path in large)


def _build_texts(tree: Tree) -> dict[str, str]:
    """The text of each build file. A setup.py's text includes the project's own modules that it imports."""
    texts = {}
    for file in filter(_BUILD_FILE.search, tree.files):
        script = Script(tree.root / file)
        texts[file] = "\n".join(each.code for each in (script.reach()[0] if file.endswith(".py") else [script]))
    return texts


def _needed_by(path: str, tree: Tree, texts: dict[str, str]) -> str | None:
    place = PurePosixPath(path)
    patterns = {f"*{PurePosixPath(file).suffix}" for file in tree.under([path]).files} - {"*"}
    names = "|".join(map(re.escape, [place.name, *patterns]))
    named = re.compile(rf"""["'/]({names})(?![\w.-])|(graft|include)[ \t].*(?<![\w.-])({names})(?![\w.-])""")
    in_package = any(f"{folder}/__init__.py" in tree.files for folder in place.parents)
    needing = (file for file, text in texts.items() if named.search(text) or (in_package and _SHIPS_DATA.search(text)))
    return next(needing, None)
