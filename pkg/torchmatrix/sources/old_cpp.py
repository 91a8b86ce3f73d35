"""The rules for old C++ that no header can serve, as edits of the sources."""

import posixpath
import re
import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from torchmatrix.compat.old_code import Rule
from torchmatrix.files.atomic import fingerprint
from torchmatrix.files.tree import Tree
from torchmatrix.inside.shared.cpp_text import without_comments
from torchmatrix.sources.cpp_files import CPP_ENDINGS, read_cpp, rewrite
from torchmatrix.sources.source import Change, Source
from torchmatrix.sources.stage import Edit

_CUB = "vendored-cub"
# CUB dropped this iterator's texture references in version 2.
_OLD_CUB = "iterator/tex_ref_input_iterator.cuh"
_INCLUDE = re.compile(r'(#[ \t]*include[ \t]*)[<"]([^>"\n]+)[>"]')


def cpp_edits(source: Source, rules: Mapping[str, Rule]) -> list[Edit]:
    tree = source.tree
    cubs = old_cub_folders(tree) if _CUB in rules else []
    files = [file for file in tree.without(cubs).files if file.endswith(CPP_ENDINGS) and (tree.root / file).is_file()]
    texts = {file: read_cpp(tree, file) for file in files}
    edits = []
    if any(_with_toolkits_cub(text, file, cubs) != text or "<cub/" in text for file, text in texts.items() if cubs):
        edits.append(Edit(Change(_CUB, rules[_CUB].mend, fingerprint(cubs)), partial(_drop_cub, cubs, files)))
    for name, rule in rules.items():
        found = [file for file, text in texts.items() if rule.in_copy and re.search(rule.in_sources, text)]
        if users := [file for file in found if rule.use_in(without_comments(texts[file]))]:
            change = Change(name, rule.mend, fingerprint([users, dict(rule.patch)]))
            edits.append(Edit(change, partial(apply_patch, rule, users)))
    return edits


def apply_patch(rule: Rule, files: list[str], root: Path) -> None:
    for file in files:
        for pattern, replacement in rule.patch.items():
            rewrite(root / file, partial(re.sub, pattern, replacement))


def old_cub_folders(tree: Tree) -> list[str]:
    """The folders that hold the cub.cuh of a CUB with texture references."""
    iterators = (file for file in tree.files if file.endswith("/" + _OLD_CUB))
    return [
        file.removesuffix("/" + _OLD_CUB) for file in iterators if re.search(r"\btexture\s*<", read_cpp(tree, file))
    ]


def _drop_cub(cubs: list[str], files: list[str], root: Path) -> None:
    for file in files:
        rewrite(root / file, partial(_with_toolkits_cub, file=file, cubs=cubs))
    for folder in cubs:
        shutil.rmtree(root / folder)


def _with_toolkits_cub(text: str, file: str, cubs: list[str]) -> str:
    """An include may start from the file's own folder, or from any folder above the copy of CUB."""

    def include(match: re.Match[str]) -> str:
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(file), match[2]))
        for folder in cubs:
            parts = folder.split("/")
            starts = ["/".join(parts[index:]) + "/" for index in range(len(parts))]
            for path, start in [(beside, starts[0]), *((match[2], start) for start in starts)]:
                if path.startswith(start):
                    return f"{match[1]}<cub/{path.removeprefix(start)}>"
        return match[0]

    return _INCLUDE.sub(include, text)
