"""Set the project's code that follows its last library header aside, and give the pruner an outline of it.

All of that code stays, whatever it says. To the pruner a function's body matters only by the names that it mentions, so
the outline has just those, and no line numbers. An edit that mentions the same names then leaves the pruner's input as
it was.
"""

from __future__ import annotations

import re
from typing import Iterator, Sequence

from .declarations import FUNCTION, SCOPE, Declaration, members_of, read_file
from .mentions import MENTION
from .preprocessed import MARKER, Preprocessed

_START, _END = "extern int __torchmatrix_own_start;", "extern int __torchmatrix_own_end;"
# The pruner treats Python's module specially, so the code that is set aside ends before it.
_MODULE = re.compile(r"\b(?:pybind11|PyInit)_\w")
_SETS_STATE = re.compile(r"\n#pragma(?!\s+unroll\b)")
# Should the function be the host's after all, as an earlier declaration can make it, the assembler refuses this.
_NO_BODY = '{ for (;;) __asm__ __volatile__("torchmatrix left this body out"); }'


def split_at_own_code(text: str, libraries: tuple[str, ...]) -> tuple[str, str]:
    """The text up to the end of the last header with one of these prefixes, and the rest."""
    start = end = len(text)
    while end > 0:
        end = text.rfind("\n# ", 0, end)
        marker = MARKER.match(text, end) if end > 0 else None
        if marker and marker[2].startswith((*libraries, "<")):
            break
        start = end if marker else start
    return text[:start], text[start:]


class OwnCode:
    def __init__(self, text: str, *, without_kernels: bool) -> None:
        """`text` starts with a line marker. The host's pass can do `without_kernels`, since nvcc drops their bodies."""
        self._source = source = Preprocessed(text[1:], {})
        *top, _ = read_file(source, {})
        module = next((each for each in top if _MODULE.search(each.code)), None)
        self._end = module.lead if module else len(source.text)
        self._functions = list(_functions([each for each in top if each.start < self._end]))
        self._hollow = [each for each in self._functions if without_kernels and _is_for_gpu_alone(each)]

    @property
    def has_hollow_functions(self) -> bool:
        return bool(self._hollow)

    @property
    def outline(self) -> str:
        """What the pruner gets in its place."""
        code, hollow, parts, offset = self._source.code, set(self._hollow), [], 0
        for function in self._functions:
            mentions = [] if function in hollow else sorted(set(MENTION.findall(code, function.body, function.end)))
            body = " ".join(each + (");" if each.endswith("(") else ";") for each in mentions)
            parts += [code[offset : function.body], "{", body, "}"]
            offset = function.end
        outline = re.sub(r"\s+", " ", " ".join([*parts, code[offset : self._end]]), flags=re.A)
        return f'\n# 1 "<own>"\n{_START} {outline} {_END}{self._from(self._end, len(code))}\n'

    @property
    def text(self) -> str:
        """What the compiler gets in place of the outline."""
        starts, ends = [0, *(each.end for each in self._hollow)], [*(each.body for each in self._hollow), self._end]
        return _NO_BODY.join(map(self._from, starts, ends))

    def _from(self, start: int, end: int) -> str:
        if start in (0, len(self._source.text)):
            return self._source.text[start:end]
        file, line, flags = self._source.place_of(start)
        return f'\n# {line} "{file}"{flags}\n{self._source.text[start:end]}'


def with_own_code(pruned: str, own: str) -> str:
    return pruned[: pruned.index(_START)] + own + pruned[pruned.index(_END) + len(_END) :]


def _functions(declarations: Sequence[Declaration]) -> Iterator[Declaration]:
    """Those that are defined outside classes."""
    for each in declarations:
        if each.kind == SCOPE:
            yield from _functions(members_of(each))
        elif each.kind == FUNCTION and each.body and each.source.code[each.body] == "{":
            yield each


def _is_for_gpu_alone(function: Declaration) -> bool:
    is_device = re.search(r"\(\((?:global|device)\)\)", function.attributes) and "((host))" not in function.attributes
    is_plain = function.needs_no_body_to_be_declared and not function.qualifiers
    return bool(is_device) and is_plain and not _SETS_STATE.search(function.source.text, function.body, function.end)
