"""The tokens of a declaration's outer level. What stands in brackets is one token, so bodies cost little."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Iterable

from .preprocessed import Unreadable


def _nested(opening: str, closing: str, depth: int) -> str:
    plain = rf"[^\{opening}\{closing}]*"
    inner = rf"(?:{_nested(opening, closing, depth - 1)}{plain})*" if depth else ""
    return rf"\{opening}{plain}{inner}\{closing}"


_PARENTHESES, _BRACKETS, _BRACES = _nested("(", ")", 10), _nested("[", "]", 3), _nested("{", "}", 8)
ATTRIBUTE = rf"(?:__attribute__|__attribute|alignas|__declspec)\s*{_PARENTHESES}|\[\s*{_BRACKETS}\s*\]|__extension__\b"
WORD = re.compile(r"[A-Za-z_$\x80-\xff][\w$\x80-\xff]*", re.A)
_TOKEN = re.compile(
    rf"""\s*(?:({ATTRIBUTE})|(
        operator\b\s*(?:\(\s*\)|\[\s*\]|[-+*/%^&|~!=<>,]+)?
        | [\w$\x80-\xff]+ | :: | {_PARENTHESES} | {_BRACES} | {_BRACKETS} | -> | <=> | [<>=!]= | << | \S))""",
    re.X | re.A,
)
_CLOSING = {"(": ")", "[": "]", "{": "}"}


def next_token(code: str, offset: int) -> tuple[str, int, bool]:
    """The next token, its end and whether it is an attribute. The token is empty at the end of the code."""
    match = _TOKEN.match(code, offset)
    if match is None:
        return "", len(code), False
    token = match[2]
    if token is None:
        return match[1], match.end(), True
    if token in _CLOSING:
        end = _end_of_group(code, match.start(2))
        return code[match.start(2) : end], end, False
    return token, match.end(), False


def tokens_of(code: str) -> list[str]:
    """The tokens of the code, without attributes."""
    quick = [token for _, token in _TOKEN.findall(code) if token]
    if _CLOSING.keys().isdisjoint(quick):
        return quick
    tokens: list[str] = []
    offset = 0
    while True:
        token, offset, is_attribute = next_token(code, offset)
        if not token:
            return tokens
        if not is_attribute:
            tokens.append(token)


def listed(tokens: Iterable[str]) -> list[list[str]]:
    """The items of a parameter or argument list, each with its template arguments as one token."""
    items: list[list[str]] = [[]]
    depth = 0
    for token in tokens:
        if depth:
            items[-1][-1] += " " + token
        elif token == ",":
            items.append([])
        else:
            items[-1].append(token)
        depth += (token == "<") - (token == ">" and depth > 0)
    return [item for item in items if item]


@lru_cache(maxsize=None)
def inside(group: str) -> list[list[str]]:
    return listed(tokens_of(group[1:-1]))


@lru_cache(maxsize=None)
def is_name(token: str) -> bool:
    return WORD.fullmatch(token) is not None and token not in KEYWORDS


def _end_of_group(code: str, start: int) -> int:
    """The offset after the bracket that closes the one at `start`, for nesting deeper than the pattern handles."""
    opening, depth = code[start], 0
    for match in re.compile(rf"[\{opening}\{_CLOSING[opening]}]").finditer(code, start):
        depth += 1 if match[0] == opening else -1
        if not depth:
            return match.end()
    raise Unreadable("a bracket does not close")


TYPE_KEYWORDS = frozenset(
    "void bool char wchar_t char8_t char16_t char32_t short int long signed unsigned float double auto const volatile "  # noqa: SIM905
    "__int128 __float128 __signed__ __const __restrict __restrict__ __complex__ _Complex typename struct class union "
    "enum".split()
)
SPECIFIERS = frozenset(
    "static inline __inline __inline__ extern constexpr consteval constinit virtual explicit friend mutable "  # noqa: SIM905
    "thread_local __thread".split()
)
INLINE = frozenset(("inline", "__inline", "__inline__"))
KEYWORDS = (TYPE_KEYWORDS | SPECIFIERS).union(
    "decltype __decltype typeof __typeof __typeof__ __underlying_type noexcept throw asm __asm __asm__ sizeof alignof "  # noqa: SIM905
    "template typedef using namespace operator static_assert _Static_assert try catch requires concept".split()
)
