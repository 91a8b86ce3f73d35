"""The release of torch that added each function of its stable ABI, as this torch's own headers say."""

from __future__ import annotations

import importlib.util
import re
from pathlib import Path

from ..shared.probing import StableAbiRequest, StableAbiResult

_FOLDERS = ("stable/c", "inductor/aoti_torch/c", "inductor/aoti_torch/generated")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_PART = re.compile(r"^[ \t]*#[ \t]*(if|el|endif)(.*)|\b((?:aoti_)?torch_\w+)\s*\(", re.MULTILINE)
_GUARD = re.compile(r"TORCH_FEATURE_VERSION\s*>=\s*TORCH_VERSION_([0-9]+)_([0-9]+)_([0-9]+)")


def main(request: StableAbiRequest, work: str) -> StableAbiResult:
    spec = importlib.util.find_spec("torch")
    top = Path(spec.origin if spec and spec.origin else work).with_name("include") / "torch/csrc"
    added: dict[str, tuple[int, ...]] = {}
    for header in (header for folder in _FOLDERS for header in sorted((top / folder).glob("*.h"))):
        for name, release in declared(header.read_text(encoding="utf-8", errors="replace")):
            added[name] = min(release, added.get(name, release))
    return StableAbiResult({name: ".".join(map(str, added[name])) for name in request.symbols if name in added})


def declared(header: str) -> list[tuple[str, tuple[int, ...]]]:
    """Each function, with the release that the conditions around it demand. That is empty if they demand none."""
    conditions: list[tuple[int, ...]] = []
    found = []
    for directive, condition, name in _PART.findall(_COMMENT.sub(" ", header.replace("\\\n", " "))):
        if name:
            found.append((name, max(conditions, default=())))
            continue
        if directive != "if":
            del conditions[-1:]
        if directive != "endif":
            guard = _GUARD.search(condition)
            conditions.append(tuple(map(int, guard.groups())) if guard else ())
    return found
