"""Work out edits in memory, each on the result of those before it."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path

from torchmatrix.files.atomic import fingerprint
from torchmatrix.sources.script import SUPPLIED
from torchmatrix.sources.source import Change, Source
from torchmatrix.sources.stage import Edit

Rewrite = Callable[[str], str | None]
"""From a file's text, which is empty for a new file, to its new text. None removes the file."""


class Texts:
    def __init__(self, source: Source) -> None:
        self.edits: list[Edit] = []
        self._root = source.tree.root
        self._files = dict.fromkeys(
            file for file in source.tree.files if SUPPLIED not in file and not (self._root / file).is_symlink()
        )
        self._known: dict[str, str] = {}

    @property
    def files(self) -> list[str]:
        return list(self._files)

    def __getitem__(self, file: str) -> str:
        if file not in self._known:
            self._known[file] = _read(self._root / file) if file in self._files else ""
        return self._known[file]

    def rewrite_each(self, rule: str, files: Iterable[str], rewrite: Rewrite) -> None:
        self.rewrite(rule, dict.fromkeys(files, rewrite))

    def rewrite(self, rule: str, rewrites: Mapping[str, Rewrite]) -> None:
        """Add one edit for the rule, unless it would change nothing."""
        changed = {file: new for file, rewrite in rewrites.items() if (new := rewrite(self[file])) != self[file]}
        for file, new in changed.items():
            self._known[file], self._files[file] = new or "", None
            if new is None:
                del self._files[file]
        if changed:
            change = Change(rule, rule, fingerprint(changed), tuple(sorted(changed)))
            self.edits.append(Edit(change, partial(_apply, {file: rewrites[file] for file in changed})))


def _read(path: Path) -> str:
    """Line ends, a byte-order mark and bytes of any encoding come back as they were."""
    return path.read_bytes().decode("utf-8", "surrogateescape") if path.is_file() else ""


def _apply(rewrites: Mapping[str, Rewrite], root: Path) -> None:
    for file, rewrite in rewrites.items():
        path = root / file
        if (new := rewrite(_read(path))) is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(new.encode("utf-8", "surrogateescape"))
