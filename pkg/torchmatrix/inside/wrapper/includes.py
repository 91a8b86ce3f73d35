"""Whether a compile could include a library that needs a recent C++, judged without running the preprocessor."""

from __future__ import annotations

import os
import re

from .command import Command

_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include(?:_next)?[ \t]*(?:[<"]([^>"\n]+)|\S)', re.MULTILINE)
_FOLDER = re.compile(r"\0(?:-I|-isystem|-iquote|--include-path|--system-include)[=\0]?([^\0]+)")
_DEMANDING = ("thrust/", "cub/", "cuda/")


def may_need_torchs_standard(command: Command) -> bool:
    """Every #include counts, whatever #if it stands under; what cannot be followed counts as yes."""
    words = "\0" + "\0".join(command.arguments)
    if re.search(r"[\0,= ](-include|--pre-include|-Xcompiler[=\0][^\0]*-I)", words):
        return True
    folders = [folder for value in _FOLDER.findall(words) for folder in value.split(",")]
    folders += filter(None, ":".join(os.environ.get(name, "") for name in ("CPATH", "CPLUS_INCLUDE_PATH")).split(":"))
    pending, seen = list(command.sources), set()
    while pending:
        file = os.path.realpath(pending.pop())
        if "/torch/include/" in file:
            return True
        if file in seen:
            continue
        seen.add(file)
        try:
            with open(file, "rb") as source:
                names = list(map(os.fsdecode, _INCLUDE.findall(source.read().lstrip(b"\xef\xbb\xbf"))))
        except OSError:
            return True
        if any(not name or name.startswith(_DEMANDING) for name in names):
            return True
        # The toolkit's own headers include cuda/ only where the standard allows it.
        own = [folder for folder in [os.path.dirname(file), *folders] if not os.path.exists(f"{folder}/cuda_runtime.h")]
        pending += filter(os.path.isfile, (os.path.join(folder, name) for name in names for folder in own))
    return not command.sources
