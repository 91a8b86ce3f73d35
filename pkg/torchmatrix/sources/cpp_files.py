"""The C++ and CUDA of a project's packages, as text."""

import posixpath
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path, PurePosixPath

from torchmatrix.files.tree import Tree
from torchmatrix.inside.shared.cpp_text import without_comments
from torchmatrix.sources.siblings import is_vendored

CPP_ENDINGS = (".cu", ".cuh", ".cpp", ".cc", ".cxx", ".h", ".hpp", ".inl")
_ASIDE = {"example", "examples", "test", "tests", "doc", "docs", "benchmark", "benchmarks", "samples"}
# Any quoted name counts, since a macro may pass it to #include.
_NAMED = re.compile(r"""["<](?:\.\.?/)*([^"<>\s]+\.\w+)[">]""")


def own_cpp(tree: Tree, folders: Iterable[str]) -> dict[str, str]:
    """The code of each file, without its comments. Vendored libraries, examples and tests are left out."""
    return {
        file: without_comments(read_cpp(tree, file))
        for folder in folders
        for file in tree.under([folder]).files
        if file.endswith(CPP_ENDINGS)
        and not is_vendored(inner := posixpath.relpath(file, folder))
        and not is_aside(inner)
        and (tree.root / file).is_file()
    }


def with_included(tree: Tree, files: Iterable[str]) -> set[str]:
    """These files and all that they may include, from whichever folders are on the include path."""
    by_name: dict[str, list[str]] = {}
    for file in tree.files:
        by_name.setdefault(posixpath.basename(file), []).append(file)
    found, pending = set(), list(files)
    while pending:
        if (file := pending.pop()) not in found and (tree.root / file).is_file():
            found.add(file)
            for name in _NAMED.findall(without_comments(read_cpp(tree, file))):
                fitting = [
                    each for each in by_name.get(posixpath.basename(name), ()) if f"/{each}".endswith(f"/{name}")
                ]
                beside = posixpath.join(posixpath.dirname(file), name)
                pending += [beside] if beside in fitting else fitting
    return found


def read_cpp(tree: Tree, file: str) -> str:
    """As Latin-1, so that a file in any encoding is written back unchanged."""
    return (tree.root / file).read_bytes().decode("latin-1")


def rewrite(path: Path, change: Callable[[str], str]) -> None:
    """Change a file's text, and leave its encoding and its line ends as they are."""
    path.write_bytes(change(path.read_bytes().decode("latin-1")).encode("latin-1"))


def is_aside(path: str) -> bool:
    return not _ASIDE.isdisjoint(PurePosixPath(path.lower()).parts)


@lru_cache(maxsize=1)
def may_be_stable(tree: Tree) -> bool:
    """Whether it may use only torch's stable ABI. The guess spares others the search for a wheel to share."""
    files = (file for file in tree.files if file.endswith(CPP_ENDINGS) and (tree.root / file).is_file())
    return any(re.search("torch/csrc/(?:stable|inductor/aoti_torch)/", read_cpp(tree, file)) for file in files)
