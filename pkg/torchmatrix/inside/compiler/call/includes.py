"""What a compile could include, judged without running the preprocessor. Every #include counts, under any #if."""

from __future__ import annotations

import os
import re
from typing import Iterator

from ...shared.cpp_text import without_comments
from . import flags
from .command import Command

_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include(?:_next)?[ \t]*(?:[<"]([^>"\n]+)|\S)', re.MULTILINE)
_DEMANDING = ("thrust/", "cub/", "cuda/")
_TORCH = ("ATen/", "c10/", "torch/")


def may_need_torchs_standard(command: Command) -> bool:
    """Whether the sources may include a header that needs torch's C++ standard. If in doubt, the answer is yes."""
    if command.has(flags.PRE_INCLUDE) or command.for_host_compiler.has(flags.PRE_INCLUDE, flags.INCLUDE):
        return True
    for _, text in _own_files(command):
        if text is None or any(not name or name.startswith(_DEMANDING + _TORCH) for name in _included(text)):
            return True
    return not command.sources


def own_code(command: Command) -> dict[str, str]:
    """The code of each source and header outside torch and the toolkit, by its path."""
    return {file: without_comments(text.decode("latin-1")) for file, text in _own_files(command) if text}


def _own_files(command: Command) -> Iterator[tuple[str, bytes | None]]:
    """Yield each source and header outside the toolkit, with its text, or None if it is torch's or is unreadable."""
    named = [*command.values(*flags.INCLUDE_FOLDERS), *command.for_host_compiler.values(*flags.INCLUDE_FOLDERS)]
    folders = [folder for value in named for folder in value.split(",")]
    folders += filter(None, ":".join(os.environ.get(name, "") for name in ("CPATH", "CPLUS_INCLUDE_PATH")).split(":"))
    pending, seen = list(command.sources), set()
    while pending:
        file = os.path.realpath(pending.pop())
        if file in seen:
            continue
        seen.add(file)
        text = None if "/torch/include/" in file else _read(file)
        yield file, text
        # conda keeps torch's headers among those of others.
        names = [name for name in _included(text or b"") if not name.startswith(_TORCH)]
        # The toolkit's own headers include cuda/ only where the standard allows it.
        own = [folder for folder in [os.path.dirname(file), *folders] if not os.path.exists(f"{folder}/cuda_runtime.h")]
        pending += filter(os.path.isfile, (os.path.join(folder, name) for name in names for folder in own))


def _read(file: str) -> bytes | None:
    try:
        with open(file, "rb") as source:
            return source.read().lstrip(b"\xef\xbb\xbf")
    except OSError:
        return None


def _included(text: bytes) -> list[str]:
    """The names in the text's #include lines. A name that a macro supplies is returned as an empty string."""
    return list(map(os.fsdecode, _INCLUDE.findall(text)))
