"""Find the lines of a block that match a pattern, without looking at most of them.

Python cannot run hundreds of expressions over every line of a large log. So a block is boiled down to its distinct
lines and words, a pattern that needs other text is skipped, and only lines with a pattern's plain text are decoded.
"""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import islice

from torchmatrix.diagnose.explain.lines import Line
from torchmatrix.diagnose.explain.pattern import Pattern, shape, words
from torchmatrix.diagnose.explain.reader import Block

# These limits are for each block. A root cause is unlikely to be a message's ninth copy or a pattern's 201st match.
MAX_REPEATS = 8
MAX_MATCHES = 200

Found = tuple[Line, re.Match[str]]


class Haystack:
    def __init__(self, block: Block) -> None:
        self._block = block
        self._shapes = shape(block.data).split(b"\n")
        distinct = set(self._shapes)
        self._repetitive = len(self._shapes) > 2 * len(distinct)
        self._distinct = b"\n".join(distinct)
        self._words = set(words(b" ".join(set(self._distinct.split()))))
        self._has_fragment = cache(b" ".join(self._words).__contains__)
        self._has_shape = cache(self._distinct.__contains__)
        self._found: dict[Pattern, list[Found]] = {}
        self._lines: dict[int, Line] = {}

    def matches(self, pattern: Pattern) -> list[Found]:
        if pattern not in self._found:
            possible = (
                pattern.whole_words <= self._words
                and all(map(self._has_fragment, pattern.fragments))
                and all(map(self._has_shape, pattern.shapes))
                and all(any(map(self._has_shape, choice)) for choice in pattern.choices)
            )
            self._found[pattern] = list(islice(self._search(pattern), MAX_MATCHES)) if possible else []
        return self._found[pattern]

    @cached_property
    def _without_repeats(self) -> bytes:
        """The block in lower case, with a repeated line blanked out except for its first copies and its last one."""
        lower = self._block.data.lower()
        if not self._repetitive:
            return lower
        lines = lower.split(b"\n")
        last = dict(zip(self._shapes, range(len(lines)), strict=True))
        copies = dict.fromkeys(last, 0)
        for index, line in enumerate(self._shapes):
            if copies[line] < MAX_REPEATS:
                copies[line] += 1
            elif index != last[line]:
                lines[index] = bytes(len(lines[index]))
        return b"\n".join(lines)

    def _search(self, pattern: Pattern) -> Iterator[Found]:
        text, start = self._without_repeats, self._block.start
        # An anchor that starts in this block counts, even where an endless line was cut in the middle of it.
        limit = self._block.end + len(pattern.anchor) - 1
        while (offset := text.find(pattern.anchor, start, limit)) >= 0:
            line = Line(self._block, offset)
            start = max(line.resume, offset + 1)
            if all(text.find(run, line.start, line.end) >= 0 for run in pattern.runs):
                line = self._lines.setdefault(line.start, line) if line.whole else line
                if match := pattern.regex.search(line.text):
                    yield line, match
