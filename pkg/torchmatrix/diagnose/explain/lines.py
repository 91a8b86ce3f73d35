"""Find a line in a block, and strip what CI, Docker, pip and pytest put in front of it."""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import islice

from torchmatrix.diagnose.explain.reader import Block

# The most bytes that are read on each side of a match. This bounds the work of every regular expression.
REACH = 2000
LINES_BEFORE = 8
LINES_AFTER = 5

_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d+)?"
_STAMP = rf"(?:\d{{4}}[-/]\d\d[-/]\d\d[T ])?{_CLOCK}(?:Z|[+-]\d\d:?\d\d)?"
_PREFIX = re.compile(
    rf"""(?:(?:[^\t]*\t){{2}}(?=\ufeff?\d{{4}}-))?                # `gh run view --log`
    (?:
        ╰─> | [\s\ufeff\ufffd│┃╰├─▶\xd7❱]                         # indentation; the frames of pip, uv and rich
      | {_STAMP} (?:\ \d\d[OE]\+?)? (?:\ std(?:out|err)\ [FP])? (?=\s|$)  # GitHub, GitLab, Jenkins, Kubernetes
      | \[{_STAMP}\]
      | \#\d+(?=\s|$) | \d+\.\d+(?=\s|$) | =>\ (?:\#\ )?          # BuildKit
      | Step\ \#\d+(?:\ -\ "[^"]*")?:                             # Cloud Build
      | [A-Za-z][\w.-]*[-_]\d+\ +\|(?=\s|$)                       # Compose
      | \[(?:rank|default)\d+\]:                                  # torchrun
      | \([\w:\ ]+\ pid=\d+[^)]*\)                                # Ray
      | \#\#\[error\] | remote: | DEBUG\ | E(?=\ \ |$) | >(?=\s|$)
    )*""",
    re.VERBOSE,
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_FRAME = re.compile(r'File "[^"]*", line \d+, in \S+$|\S+\.py:\d+: in \S+$')
_EXCEPTION = re.compile(r"[\w.]+(?:Error|Exception): ")


def clean(raw: bytes) -> str:
    text = _CONTROL.sub("", raw.decode("utf-8", "replace"))
    prefix = _PREFIX.match(text)
    return text[prefix.end() if prefix else 0 :].rstrip()


class Line:
    """The line around an offset, or a window on it if it is very long. Decoded only when asked for."""

    def __init__(self, block: Block, offset: int) -> None:
        data = block.data
        low, high = max(0, offset - REACH), min(len(data), offset + REACH)
        self.block = block
        self.offset = offset
        self.start = max(data.rfind(b"\n", low, offset) + 1, low)
        self.start = max(data.rfind(b"\r", self.start, offset) + 1, self.start)
        self.end = high
        for ending in (b"\n", b"\r"):
            if (found := data.find(ending, offset, self.end)) >= 0:
                self.end = found
        cut = self.end == offset + REACH
        self.whole = not cut and self.start > offset - REACH
        # Windows overlap, so that a message on the edge of one lies inside the next.
        self.resume = offset + REACH // 2 if cut else self.end

    @cached_property
    def text(self) -> str:
        return clean(self.block.data[self.start : self.end])

    @property
    def number(self) -> int:
        return self.block.line_number(self.offset)

    @cached_property
    def before(self) -> list[str]:
        """The lines before this one, nearest first."""
        lines = self.block.data[max(0, self.start - 4 * REACH) : self.start].splitlines()
        return _with_text(reversed(lines), LINES_BEFORE)

    def after(self, count: int) -> list[str]:
        return _with_text(self.block.data[self.end : self.end + 4 * REACH].splitlines(), count)

    @cached_property
    def around(self) -> str:
        """The line with its neighbours. It and the lines after it come first, so that a pattern captures from them."""
        return "\n".join([self.text, *self.after(LINES_AFTER), "", *reversed(self.before)])

    @cached_property
    def is_traceback_source(self) -> bool:
        return bool(self.before and _FRAME.match(self.before[0]) and not _EXCEPTION.match(self.text))


def _with_text(lines: Iterable[bytes], count: int) -> list[str]:
    return list(islice(filter(None, (clean(raw[:REACH]) for raw in lines)), count))
