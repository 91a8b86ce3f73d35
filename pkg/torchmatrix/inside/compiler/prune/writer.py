"""Write the declarations that stay, each at its own file, line and column."""

from __future__ import annotations

import re
from typing import AbstractSet

from .declarations import CLASS, SCOPE, Declaration, members_of
from .preprocessed import Preprocessed, Unreadable
from .reach import Reach

_REFUSED = ' __attribute__((__error__("torchmatrix left this function out")));'
_TRAP = f'\n# 1 "<torchmatrix>" 3\nvoid __torchmatrix_left_out(){_REFUSED}'
_CALLS_TRAP = "{ ::__torchmatrix_left_out(); __builtin_unreachable(); }"
_FIRST_NUMBER = 1_907_000_000
_HIDDEN_BODY = re.compile(r"\bthrow\s*\(?(1907[0-9]{6})\)?\s*;")
_PRAGMA = re.compile(r"\n#[a-z].*")
# These belong to the next declaration or statement. Any other pragma sets a state, and is never left out.
_ATTACHED = re.compile(
    r"\n#pragma\s+(nv_exec_check_disable|hd_warning_disable|nv_abi|unroll|GCC (unroll|ivdep)"
    r"|omp(?! (threadprivate|declare (target|reduction)|end|requires)))\b"
)
_DIAGNOSTIC = r"\n#pragma GCC diagnostic "
_EMPTY_PUSH = re.compile(rf"{_DIAGNOSTIC}push(?:{_DIAGNOSTIC}(?!push|pop).*)*{_DIAGNOSTIC}pop")


class Writer:
    def __init__(
        self, reach: Reach, openings: set[Declaration], hidden: AbstractSet[Declaration] = frozenset()
    ) -> None:
        self.bodies: dict[str, str] = {}
        """The bodies of the `hidden` functions, which `with_bodies` puts back."""
        self._reach, self._hidden = reach, hidden
        self._scopes = openings | {scope for each in (*reach.live, *openings) for scope in each.scopes()}
        self._written: dict[Declaration, str] = {}
        self._output: list[str] = []
        self._end = -1

    def text(self, top: list[Declaration]) -> str:
        for declaration in top:
            if declaration not in self._written:
                self._output, self._end = [], -1
                self._declaration(declaration)
                self._written[declaration] = "".join(self._output)
        text, count = "".join(map(self._written.__getitem__, top)), 1
        while count:
            text, count = _EMPTY_PUSH.subn("", text)
        return ((_TRAP if self._reach.rules.bold else "") + text).lstrip("\n") + "\n"

    def _declaration(self, declaration: Declaration) -> None:
        source, start, end, reach = declaration.source, declaration.start, declaration.end, self._reach
        if declaration not in (self._scopes if declaration.kind == SCOPE else reach.live):
            return self._skip(source, declaration.lead, end)
        is_hollow = reach.rules.is_hollow(declaration)
        if is_hollow and declaration.is_constructor and _cannot_be_redeclared(declaration):
            return self._skip(source, declaration.lead, end)
        self._output += _PRAGMA.findall(source.text, declaration.lead, start)
        if declaration.kind == SCOPE and source.code.startswith("extern", start):
            # This gets no line marker, because one of Python's headers opens such a block around the C library's
            # headers.
            self._unplaced(source, start, declaration.body)
            for member in members_of(declaration):
                self._declaration(member)
            self._unplaced(source, declaration.tail, end)
        elif declaration.kind == SCOPE or (
            declaration.kind == CLASS and declaration.body and not reach.rules.is_whole(declaration)
        ):
            self._copy(source, start, declaration.body)
            for member in members_of(declaration):
                self._declaration(member)
            self._copy(source, declaration.tail, end)
        elif is_hollow:
            # Should this be device code after all, the compiler refuses the `throw`.
            self._title(declaration, ";" if declaration.is_constructor else "{ throw 0; }")
        elif reach.is_left_out(declaration):
            # A constructor would need its initialisers. Its address is never taken, so it is enough to refuse calls.
            self._title(declaration, _REFUSED if declaration.is_constructor else _CALLS_TRAP)
        elif declaration in self._hidden and "\n#pragma" not in source.text[declaration.body : end]:
            number = str(_FIRST_NUMBER + len(self.bodies))
            self.bodies[number] = _placed(source, declaration.body, end)
            self._title(declaration, f"{{ throw {number}; }}")
        else:
            self._copy(source, start, end)
        return None

    def _title(self, function: Declaration, ending: str) -> None:
        self._copy(function.source, function.start, function.body or function.end - 1)
        self._output.append(ending)
        self._end = -1
        self._skip(function.source, function.body or function.end, function.end)

    def _copy(self, source: Preprocessed, start: int, end: int) -> None:
        is_next = 0 <= self._end <= start < self._end + 200 and not source.text[self._end : start].strip()
        self._output.append(source.text[self._end : end] if is_next else _placed(source, start, end))
        self._end = end

    def _unplaced(self, source: Preprocessed, start: int, end: int) -> None:
        self._output += (
            "\n" + line for line in source.text[start:end].split("\n") if line.strip() and line[:2] != "# "
        )
        self._end = -1

    def _skip(self, source: Preprocessed, start: int, end: int) -> None:
        self._output += (line for line in _PRAGMA.findall(source.text, start, end) if not _ATTACHED.match(line))


def with_bodies(text: str, bodies: dict[str, str]) -> str:
    """The C++ that nvcc generated, with the hidden bodies back in their functions."""
    try:
        whole = _HIDDEN_BODY.sub(lambda found: bodies[found[1]] + "\n", text)
    except KeyError as error:
        raise Unreadable("the source throws such a number itself") from error
    if any(number in bodies for number in re.findall(r"1907[0-9]{6}", whole)):
        raise Unreadable("nvcc wrote a hidden body in another way")
    return whole


def _placed(source: Preprocessed, start: int, end: int) -> str:
    file, line, flags = source.place_of(start)
    # The search is limited, because a macro can put thousands of declarations on one line.
    line_start = source.text.rfind("\n", max(0, start - 200), start) + 1
    indent = " " * (start - line_start) if line_start else ""
    return f'\n# {line} "{file}"{flags}\n{indent}{source.text[start:end]}'


def _cannot_be_redeclared(function: Declaration) -> bool:
    is_outside_class = bool(function.qualifiers) and not function.is_member
    return is_outside_class and not function.is_specialisation
