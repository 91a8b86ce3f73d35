"""C++ as text, for finding what a project's sources use."""

from __future__ import annotations

import re

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*"|(/\*.*?\*/|//[^\n]*)', re.S)


def without_comments(text: str) -> str:
    """The code alone, with every line still at its number."""
    return _STRING_OR_COMMENT.sub(lambda match: "\n" * match[0].count("\n") if match[1] else match[0], text)


def line_of(match: re.Match[str]) -> int:
    """The line on which the match ends."""
    return match.string.count("\n", 0, match.end() - 1) + 1
