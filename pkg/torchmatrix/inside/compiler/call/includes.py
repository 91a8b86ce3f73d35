"""What a compile could include, judged without running the preprocessor. Every #include counts, under any #if."""

from __future__ import annotations

import os
import re
from typing import Iterator

from .command import Command

_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include(?:_next)?[ \t]*(?:[<"]([^>"\n]+)|\S)', re.MULTILINE)
_FOLDER = re.compile(r"\0(?:-I|-isystem|-iquote|--include-path|--system-include)[=\0]?([^\0]+)")
_DEMANDING = ("thrust/", "cub/", "cuda/")
_TORCH = ("ATen/", "c10/", "torch/")


def may_need_torchs_standard(command: Command) -> bool:
    """What cannot be followed counts as yes."""
    if re.search(r"[\0,= ](-include|--pre-include|-Xcompiler[=\0][^\0]*-I)", _words(command)):
        return True
    for text in own_texts(command):
        if text is None or any(not name or name.startswith(_DEMANDING + _TORCH) for name in _included(text)):
            return True
    return not command.sources


def own_texts(command: Command) -> Iterator[bytes | None]:
    """Of the sources and their headers, but for the toolkit's. None for one that is torch's or cannot be read."""
    folders = [folder for value in _FOLDER.findall(_words(command)) for folder in value.split(",")]
    folders += filter(None, ":".join(os.environ.get(name, "") for name in ("CPATH", "CPLUS_INCLUDE_PATH")).split(":"))
    pending, seen = list(command.sources), set()
    while pending:
        file = os.path.realpath(pending.pop())
        if file in seen:
            continue
        seen.add(file)
        text = None if "/torch/include/" in file else _read(file)
        yield text
        # conda keeps torch's headers among those of others.
        names = [name for name in _included(text or b"") if not name.startswith(_TORCH)]
        # The toolkit's own headers include cuda/ only where the standard allows it.
        own = [folder for folder in [os.path.dirname(file), *folders] if not os.path.exists(f"{folder}/cuda_runtime.h")]
        pending += filter(os.path.isfile, (os.path.join(folder, name) for name in names for folder in own))


def _words(command: Command) -> str:
    return "\0" + "\0".join(command.arguments)


def _read(file: str) -> bytes | None:
    try:
        with open(file, "rb") as source:
            return source.read().lstrip(b"\xef\xbb\xbf")
    except OSError:
        return None


def _included(text: bytes) -> list[str]:
    """An empty name is one that a macro gives."""
    return list(map(os.fsdecode, _INCLUDE.findall(text)))
