"""Let an arch's PTX be reused when the list of archs changes.

Thrust and CUB put that list into the name of an inline namespace, so every pass's text holds it. A name means nothing
to cicc, so its result is cached with a placeholder for the name, unless the name has become data.
"""

from __future__ import annotations

import re
from typing import Sequence

from ...shared.cache_entries import Entry

_NAME_AS_TEXT = re.compile(rb"__PRETTY_FUNCTION__|__builtin_FUNCTION|source_location")


class ArchListNames:
    def __init__(self, preprocessor: Sequence[str], text: bytes) -> None:
        lists = (word.partition("=")[2] for word in preprocessor if word.startswith("-D__CUDA_ARCH_LIST__="))
        self._ending = f"_{next(lists, '').replace(',', '_')}_NS".encode()
        opened = re.findall(rb"namespace (\w+%s) *\{" % self._ending, text) if self._ending in text else []
        self._spellings: list[tuple[bytes, bytes]] = []
        for name in sorted(set(opened), key=len, reverse=True) if opened and not _computes_with_names(text) else ():
            stem = name[: -len(self._ending)]
            # In a mangled name, it follows its length.
            self._spellings += [(b"%d%s" % (len(name), name), b"\0#%s\0" % stem), (name, b"\0%s\0" % stem)]

    def __bool__(self) -> bool:
        return bool(self._spellings)

    def hidden(self, content: bytes) -> bytes:
        for name, placeholder in self._spellings:
            content = content.replace(name, placeholder)
        return content

    def for_any_list(self, entry: Entry) -> Entry | None:
        """None if the PTX spells names out as numbers, as it does for `assert` and in debug information."""
        signs = (self._ending, ", ".join(map(str, self._ending)).encode(), b".debug_")
        hidden = {file: self.hidden(content) for file, content in entry.items()}
        return None if any(sign in each for sign in signs for each in hidden.values()) else hidden

    def for_this_list(self, entry: Entry) -> Entry:
        for name, placeholder in self._spellings:
            entry = {file: content.replace(placeholder, name) for file, content in entry.items()}
        return entry


def _computes_with_names(text: bytes) -> bool:
    """Whether code outside system headers takes a name as text. A constant made from that leaves no trace in PTX."""
    markers = (text.rfind(b"\n# ", 0, use.start()) + 1 for use in _NAME_AS_TEXT.finditer(text))
    return any(not text[start : text.find(b"\n", start)].endswith((b" 3", b" 3 4")) for start in markers)
