"""The stage between fetching and building: edits are made to a copy of the sources, and each is recorded."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from torchmatrix.files.archive import unpack
from torchmatrix.files.atomic import file_sha256, fingerprint
from torchmatrix.host.cache import cached_folder
from torchmatrix.sources.source import Change, Source, cached_tree


@dataclass(frozen=True)
class Edit:
    change: Change
    apply: Callable[[Path], None]
    """It is given the top of the copy."""


def edited(source: Source, edits: Sequence[Edit]) -> Source:
    """The user's own files are never written to. The copy is kept in the cache."""
    if not edits:
        return source

    def fill(folder: Path) -> None:
        source.tree.pack(folder / "plain.tar")
        unpack(folder / "plain.tar", folder / "tree")
        (folder / "plain.tar").unlink()
        before, touched = _contents(folder), []
        for edit in edits:
            edit.apply(folder / "tree")
            after = _contents(folder)
            touched.append(sorted({file for file, _ in before ^ after}))
            before = after
        (folder / "touched.json").write_text(json.dumps(touched))

    key = fingerprint([source.tree.sha256, [edit.change for edit in edits]])
    folder = cached_folder("sources", f"edited-{key[:16]}", fill)
    touched = json.loads((folder / "touched.json").read_text())
    changes = [replace(edit.change, files=tuple(files)) for edit, files in zip(edits, touched, strict=True)]
    return replace(source, tree=cached_tree(folder), changes=(*source.changes, *changes), origin=source.home)


def _contents(folder: Path) -> set[tuple[str, str]]:
    tree = cached_tree(folder)
    return {(file, file_sha256(tree.root / file)) for file in tree.files if (tree.root / file).is_file()}
