"""A YAML file as plain dicts, lists and text, with the line of each value.

Every scalar stays text, so an unquoted 2.10 is never the number 2.1. The tree is built from parser events, so a file
past the limits is refused before it is expanded.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from torchmatrix.errors import BadInput

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 20
MAX_COMBINATIONS = 2000
# Room for the largest matrix with thirty archs on each combination.
_MAX_VALUES = 40 * MAX_COMBINATIONS

Key = str | int
Plain = str | list["Plain"] | dict[str, "Plain"] | None

# What word processors and web pages leave behind in pasted text.
_ODD_SPACES = str.maketrans(
    dict.fromkeys("\u00a0\u2007\u202f\u3000", " ") | dict.fromkeys("\u200b\u2060\ufeff\x1a", "")
)
_CURLY_QUOTED = re.compile(r"[\u2018\u201c\u201e]([^\u2018\u2019\u201c\u201d]*)[\u2019\u201c\u201d]")


@dataclass
class _Node:
    line: int
    text: str | None = None
    children: "dict[Key, _Node] | None" = None
    is_list: bool = False
    key_lines: dict[Key, int] = field(default_factory=dict)
    values: int = 1
    size: int = 0
    depth: int = 0

    def plain(self) -> Plain:
        if self.children is None:
            return self.text
        if self.is_list:
            return [child.plain() for child in self.children.values()]
        return {str(key): child.plain() for key, child in self.children.items()}


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._root = _Reader(path).read()

    @property
    def content(self) -> Plain:
        return self._root.plain()

    def place(self, *keys: Key) -> str:
        """`file:line` of a value, or of the nearest parent that is in the file."""
        node, line = self._root, self._root.line
        for key in keys:
            if not node.children or key not in node.children:
                break
            line, node = node.key_lines[key], node.children[key]
        return f"{self.path}:{line}"


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._text = self._decode()
        self._anchors: dict[str, _Node] = {}
        self._values = 0
        self._size = 0
        self._events: Iterator[yaml.Event] = yaml.parse(self._text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))

    def read(self) -> _Node:
        try:
            roots = [
                self._node(next(self._events), 1)
                for event in self._events
                if isinstance(event, yaml.DocumentStartEvent)
            ]
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error) from error
        except yaml.reader.ReaderError as error:
            character = chr(error.character) if isinstance(error.character, int) else error.character
            line = self._text.count("\n", 0, max(self._text.find(character), 0)) + 1
            raise self._error(line, f"the control character {character!r} is not allowed", "Remove it.") from error
        filled = [root for root in roots if root.children is not None or root.text is not None]
        if len(filled) > 1:
            raise self._error(filled[1].line, "a second YAML document starts here", "Remove the `---` above it.")
        return filled[0] if filled else _Node(1)

    def _decode(self) -> str:
        try:
            with self._path.open("rb") as file:
                data = file.read(MAX_BYTES + 1)
        except FileNotFoundError:
            fix = "Run `torchmatrix init` to write one, or name another with --matrix."
            raise BadInput("there is no such file", fix, place=str(self._path)) from None
        except OSError as error:
            raise BadInput(f"cannot read it: {error.strerror}", "Check --matrix.", place=str(self._path)) from error
        if len(data) > MAX_BYTES:
            raise self._error(1, "the file is larger than 1 MiB", "Use lists, which multiply, or split the matrix.")
        text = data.decode() if data.isascii() else _text_of(data)
        return re.sub(r"\r+\n|\r", "\n", text).translate(_ODD_SPACES)

    def _node(self, event: yaml.Event, depth: int, *, is_combinations: bool = False) -> _Node:
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(line, f"*{event.anchor} names no earlier anchor", "Quote text that starts with `*`.")
            node = self._anchors[event.anchor]
            self._count(line, node.values, node.size, depth + node.depth - 1)
            return node
        values, size = self._values, self._size
        if isinstance(event, yaml.ScalarEvent):
            self._count(line, 1, len(event.value) + 1, depth - 1)
            node = _Node(line, _scalar(event))
        else:
            self._count(line, 1, 1, depth)
            node = _Node(line, children={}, is_list=isinstance(event, yaml.SequenceStartEvent))
            self._fill(node, depth, is_combinations)
        node.values, node.size = self._values - values, self._size - size
        if isinstance(event, yaml.NodeEvent) and event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _fill(self, node: _Node, depth: int, is_combinations: bool) -> None:
        children: dict[Key, _Node] = {}
        merged: list[_Node] = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            first = self._node(event, depth + 1)
            line = event.start_mark.line + 1 if event.start_mark else first.line
            key: Key = len(children)
            if node.is_list:
                child = first
                if is_combinations and len(children) >= MAX_COMBINATIONS:
                    raise too_many_combinations(f"{self._path}:{line}")
            else:
                if first.text is None:
                    raise self._error(line, "a key must be text", "Quote values that hold `{`, `[` or `: `.")
                key = first.text
                if key in children:
                    cause = f"the key {key!r} is repeated; it is also on line {node.key_lines[key]}"
                    raise self._error(line, cause, "Keep one of them, or join their values in a list.")
                child = self._node(next(self._events), depth + 1, is_combinations=key == "combinations")
                if key == "<<":
                    merged += child.children.values() if child.children and child.is_list else [child]
                    continue
            children[key], node.key_lines[key] = child, line
        for source in merged:
            if source.children is None or source.is_list:
                raise self._error(source.line, "`<<` merges mappings only", "Point it at one, or remove it.")
            children = source.children | children
            node.key_lines = source.key_lines | node.key_lines
        node.children = children
        node.depth = 1 + max((child.depth for child in children.values()), default=0)

    def _count(self, line: int, values: int, size: int, depth: int) -> None:
        self._values += values
        self._size += size
        if depth > MAX_DEPTH:
            raise self._too_deep(line)
        if self._values > _MAX_VALUES or self._size > MAX_BYTES:
            cause = f"with its aliases expanded, the file holds more than 1 MiB or {_MAX_VALUES:,} values"
            raise self._error(line, cause, "Use lists, which multiply, or split the matrix.")

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> BadInput:
        lines = self._text.split("\n")
        marks = [mark.line for mark in (error.problem_mark, error.context_mark) if mark and mark.line < len(lines)]
        if "nesting depth" in str(error.problem):
            return self._too_deep(marks[0] + 1)
        for number in marks:
            if re.match(r"[ -]*\t", lines[number]):
                return self._error(number + 1, "this line is indented with a tab", "YAML takes spaces only: use two.")
        start = f" ({error.context} from line {marks[-1] + 1})" if error.context and marks else ""
        fix = "Check the indentation and the brackets, and quote text that holds `: ` or `#` or starts with `*`."
        return self._error(marks[0] + 1 if marks else len(lines), f"this is not YAML: {error.problem}{start}", fix)

    def _too_deep(self, line: int) -> BadInput:
        return self._error(line, f"values are nested more than {MAX_DEPTH} levels deep", "A matrix needs four.")

    def _error(self, line: int, cause: str, fix: str) -> BadInput:
        return BadInput(cause, fix, place=f"{self._path}:{line}")


def _text_of(data: bytes) -> str:
    """Decode by the byte order mark, or else as UTF-8 or Windows-1252. The slow import is spared for ASCII files."""
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def too_many_combinations(place: str) -> BadInput:
    return BadInput(f"there are more than {MAX_COMBINATIONS:,} combinations", "Split the matrix.", place=place)


def _scalar(event: yaml.ScalarEvent) -> str | None:
    if event.style:
        return str(event.value)
    if event.value.lower() in ("", "~", "null"):
        return None
    curly = _CURLY_QUOTED.fullmatch(event.value)
    return curly[1] if curly else str(event.value)
