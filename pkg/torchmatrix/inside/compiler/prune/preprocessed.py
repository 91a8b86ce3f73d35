"""What the preprocessor made of a source file."""

from __future__ import annotations

import os
import re
from bisect import bisect_right
from typing import Iterator, NamedTuple

MARKER = re.compile(r'\n# ([0-9]+) "(.*)"(?: [12])?(.*)')
ENTERED = re.compile(r'\n# 1 "(.*)" 1')

_TITLE = re.compile(r'^# [01] "(.*)"')
_FILE_START = '\n# 1 "'
# Each branch starts with a fixed character, which lets the search skip ahead quickly.
_NOT_CODE = re.compile(
    r"""\n\#.*
      | "(?<=R")(?:(?<=\WR")|(?<=\W[uUL]R")|(?<=\Wu8R"))([^\s()\\]{0,16})\((?s:.*?)\)\1"
      | "[^"\\\n]*(?:\\.[^"\\\n]*)*"
      | '(?:(?<!\w')|(?<=\W[uUL]')|(?<=\Wu8')|(?<=return')|(?<=case'))[^'\\\n]*(?:\\.[^'\\\n]*)*'""",
    re.X,
)


class Unreadable(Exception):
    """The text has a shape that is not understood well enough to prune it."""


class Place(NamedTuple):
    file: str
    line: int
    flags: str
    """The flags of its line marker, which say whether it is a system header."""


class Preprocessed:
    """One pass's output. `code` is `text` with directives blanked and each literal replaced by 0, at equal offsets."""

    def __init__(self, text: str, known: dict[str, str]) -> None:
        """`known` caches pieces of code between the passes over one source, whose headers are nearly all the same."""
        self.text = text = "\n" + text
        first, *pieces = text.split(_FILE_START)
        for piece in pieces:
            if piece not in known:
                known[piece] = _code(_FILE_START + piece)
        self.code = _code(first) + "".join(map(known.__getitem__, pieces))
        markers = list(MARKER.finditer(text))
        self._ends = [marker.end() for marker in markers]
        self._markers = [marker.groups() for marker in markers]

    def file_at(self, offset: int) -> str:
        return self._markers[bisect_right(self._ends, offset) - 1][1]

    def place_of(self, offset: int) -> Place:
        index = bisect_right(self._ends, offset) - 1
        line, file, flags = self._markers[index]
        return Place(file, int(line) + self.text.count("\n", self._ends[index], offset) - 1, flags)

    def files(self) -> set[str]:
        return {file for _, file, _ in self._markers}

    def forced_files(self) -> list[str]:
        """The headers that the command line includes before the source, and those that they include."""
        return ENTERED.findall(self.text, 0, self.text.rfind('"<command-line>" 2\n') + 1)

    def files_with_kernels(self) -> Iterator[str]:
        for sign in ("<<<", "((global))"):
            offset = self.code.find(sign)
            while offset >= 0:
                yield self.file_at(offset)
                offset = self.code.find(sign, offset + 1)


def _code(text: str) -> str:
    code = _NOT_CODE.sub(lambda match: (" " if match[0][0] == "\n" else "0").ljust(len(match[0])), text)
    if '"' in code:
        raise Unreadable("a string does not end")
    return code


def included_files(*texts: str) -> set[str]:
    """The source and all its headers, as paths."""
    names = {name for text in texts for name in (*ENTERED.findall(text), *_TITLE.findall(text, 0, text.find("\n")))}
    return set(map(as_path, names))


def as_path(name: str) -> str:
    """The path that a file name in a line marker stands for."""
    return os.fsdecode((re.sub(r"\\(.)", r"\1", name) if "\\" in name else name).encode("latin-1"))


def as_written(path: str) -> str:
    """A path as it appears in the text, which is decoded with one character for each byte."""
    return os.fsencode(path).decode("latin-1")
