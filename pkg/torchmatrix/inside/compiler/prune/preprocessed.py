"""What the preprocessor made of a source file."""

from __future__ import annotations

import os
import re
from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

MARKER = re.compile(r'\n# ([0-9]+) "(.*)"(?: [12])?(.*)')
ENTERED = re.compile(r'\n# 1 "(.*)" 1')

_TITLE = re.compile(r'^# [01] "(.*)"')
_FILE_START = '\n# 1 "'
_KERNEL = re.compile(r"<<<|\(\(global\)\)")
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


class Piece:
    """The text from where the preprocessor enters a file to where it enters the next."""

    def __init__(self, text: str) -> None:
        self.code = _code(text)
        markers = list(MARKER.finditer(text))
        self.ends = [marker.end() for marker in markers]
        self.markers = [marker.groups() for marker in markers]
        self.files = {file for _, file, _ in self.markers}
        signs = _KERNEL.finditer(self.code) if "<<<" in self.code or "((global))" in self.code else ()
        self.files_with_kernels = {self.marker_at(sign.start())[1][1] for sign in signs}

    def marker_at(self, offset: int) -> tuple[int, tuple[str, ...]]:
        """The end and the fields of the line marker that holds there."""
        index = bisect_right(self.ends, offset) - 1
        return self.ends[index], self.markers[index]


class Preprocessed:
    """One pass's output. `code` is `text` with directives blanked and each literal replaced by 0, at equal offsets."""

    def __init__(self, text: str, known: dict[str, Piece]) -> None:
        """`known` caches pieces between the passes over one source, whose headers are nearly all the same."""
        self.text = text = "\n" + text
        first, *others = text.split(_FILE_START)
        self._pieces = [Piece(first)]
        for piece in others:
            self._pieces.append(known.get(piece) or known.setdefault(piece, Piece(_FILE_START + piece)))
        self.code = "".join([piece.code for piece in self._pieces])
        self._starts = [0, *accumulate(len(piece.code) for piece in self._pieces[:-1])]
        # A piece holds from the end of its first marker.
        self._holds_from = [start + sum(piece.ends[:1]) for start, piece in zip(self._starts, self._pieces)]

    def file_at(self, offset: int) -> str:
        return self._marker_at(offset)[1][1]

    def place_of(self, offset: int) -> Place:
        end, (line, file, flags) = self._marker_at(offset)
        return Place(file, int(line) + self.text.count("\n", end, offset) - 1, flags)

    def _marker_at(self, offset: int) -> tuple[int, tuple[str, ...]]:
        index = bisect_right(self._holds_from, offset) - 1
        end, fields = self._pieces[index].marker_at(offset - self._starts[index])
        return self._starts[index] + end, fields

    def files(self) -> set[str]:
        return {file for piece in self._pieces for file in piece.files}

    def forced_files(self) -> list[str]:
        """The headers that the command line includes before the source, and those that they include."""
        returns = [index for index, piece in enumerate(self._pieces) if "<command-line>" in piece.files]
        searched = sum(len(piece.code) for piece in self._pieces[: max(returns, default=0) + 1]) + 1
        return ENTERED.findall(self.text, 0, self.text.rfind('"<command-line>" 2\n', 0, searched) + 1)

    def files_with_kernels(self) -> set[str]:
        return {file for piece in self._pieces for file in piece.files_with_kernels}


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
