"""One pass over a log, keeping the first line that shows each sign."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from torchmatrix.diagnose.explain.haystack import Haystack
from torchmatrix.diagnose.explain.lines import LINES_AFTER, Line
from torchmatrix.diagnose.explain.place import source_place
from torchmatrix.diagnose.explain.reader import Block
from torchmatrix.diagnose.explain.rules import Rules, Sign

CONTEXT_BLOCKS = 2
WRAPPED_LINES = 3

_REALLY_GIVEN = re.compile(rb"torchmatrix: nvcc was really given ([^\n]*)")
_ADJUSTED = re.compile(rb": adjusted: [^\n]*")
_NEW_MESSAGE = re.compile(r'^(?:Traceback |File "|FAILED|\[|\w*(?:Error|Exception):)|\b(?:error|ERROR):')
_TARGETS = (re.compile(rb"compute_(\d{2,3})(?!\d)"), re.compile(rb"-arch[= ]sm_(\d{2,3})(?!\d)"))


@dataclass(frozen=True)
class Hit:
    name: str
    """The cause, or the kind of error."""
    sign: Sign
    line: int
    text: str
    values: dict[str, str]
    unwrapped: Block | None = None
    """For an error, its line joined with the following ones, in case a terminal wrapped the message."""


@dataclass
class Stage:
    """What one stretch of the log shows. Signs are keyed by their cause and their position in it."""

    signs: dict[tuple[str, int], Hit] = field(default_factory=dict)
    warnings: dict[tuple[str, int], Hit] = field(default_factory=dict)
    errors: dict[str, Hit] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.signs) + len(self.warnings) + len(self.errors)

    def then(self, later: "Stage") -> "Stage":
        return Stage(later.signs | self.signs, later.warnings | self.warnings, later.errors | self.errors)


@dataclass
class Findings:
    earlier: Stage = field(default_factory=Stage)
    latest: Stage = field(default_factory=Stage)
    """What the log shows after the last line that reports a success."""
    context: dict[str, dict[str, str]] = field(default_factory=dict)
    archs: set[int] = field(default_factory=set)
    """Every target that an nvcc command in the log names: 86 for sm_86."""


def scan(blocks: Iterable[Block], rules: Rules) -> Findings:
    found, really_given = Findings(), set[int]()
    for index, block in enumerate(blocks):
        haystack, start, news = Haystack(block), block.start, False
        if success := max((line.end for p in rules.success for line, _ in haystack.matches(p)), default=0):
            found.earlier, found.latest = found.earlier.then(found.latest), Stage()
            news = _scan_stage(found.earlier, haystack, range(start, success), rules)
            start = success
        news |= _scan_stage(found.latest, haystack, range(start, block.end), rules)
        # Context is costly to find, so in a long log it is read only at the start and near a finding.
        if news or index < CONTEXT_BLOCKS:
            _scan_context(found, haystack, rules)
            found.archs |= _archs(_ADJUSTED.sub(b"", block.data))
            really_given |= _archs(b" ".join(_REALLY_GIVEN.findall(block.data)))
    # ninja echoes a command as the project wrote it, before the wrapper replaced its archs.
    found.archs = really_given or found.archs
    return found


def rescan_unwrapped(found: Findings, rules: Rules) -> None:
    """uv and rich break a message at the terminal's width, so read each first error again with its continuation."""
    for error in found.latest.errors.values():
        if block := error.unwrapped:
            again = Stage()
            _scan_stage(again, Haystack(block), range(block.start, block.end), rules)
            found.latest.signs = again.signs | found.latest.signs


def _unwrapped(line: Line, rules: Rules) -> Block:
    after = line.after(WRAPPED_LINES + LINES_AFTER)
    others = (_NEW_MESSAGE, rules.warning, rules.quotation)
    ends = (index for index, text in enumerate(after) if any(other.search(text) for other in others))
    count = min(next(ends, WRAPPED_LINES), WRAPPED_LINES)
    before = "".join(f"{text}\n" for text in reversed(line.before)).encode()
    own = f"{' '.join([line.text, *after[:count]])}\n".encode()
    return Block(before + own + "\n".join(after[count:]).encode(), len(before), len(before) + len(own), line.number)


def _archs(text: bytes) -> set[int]:
    return {int(arch) for target in _TARGETS for arch in target.findall(text)}


def _scan_context(found: Findings, haystack: Haystack, rules: Rules) -> None:
    for name, patterns in rules.context.items():
        if name not in found.context and (seen := [pair for p in patterns for pair in haystack.matches(p)]):
            found.context[name] = _groups(min(seen, key=lambda pair: pair[0].offset)[1])


def _scan_stage(stage: Stage, haystack: Haystack, span: range, rules: Rules) -> bool:
    """Add what the span shows to the stage, and say whether any of it is new."""

    def first(name: str, sign: Sign, *, warning: bool) -> Hit | None:
        best: tuple[Line, dict[str, str]] | None = None
        for pattern in rules.patterns(sign):
            for line, match in haystack.matches(pattern):
                if best and line.start >= best[0].start:
                    break
                if line.offset not in span or (sign.name and not sign.name.fullmatch(match["name"])):
                    continue
                values = _conditions(sign, line)
                if values is None or _is_quotation(line, rules):
                    continue
                if sign.in_warnings or bool(rules.warning.search(line.text)) == warning:
                    best = line, values | _groups(match)
                    break
        if best is None:
            return None
        line, values = best
        unwrapped = _unwrapped(line, rules) if name in rules.errors else None
        return Hit(name, sign, line.number, line.text, source_place(line) | values, unwrapped)

    known = len(stage)
    for kind, sign in rules.errors.items():
        if kind not in stage.errors and (hit := first(kind, sign, warning=False)):
            stage.errors[kind] = hit
    for name, cause in rules.causes.items():
        for index, sign in enumerate(cause.signs):
            key = name, index
            if key not in stage.signs and (hit := first(name, sign, warning=False)):
                stage.signs[key] = hit
            if key not in stage.signs and key not in stage.warnings and (hit := first(name, sign, warning=True)):
                stage.warnings[key] = hit
    return len(stage) > known


def _is_quotation(line: Line, rules: Rules) -> bool:
    return bool(rules.quotation.search(line.text)) or line.is_traceback_source


def _conditions(sign: Sign, line: Line) -> dict[str, str] | None:
    """The values that the sign's further conditions capture, or None if one of them fails."""
    values: dict[str, str] = {}
    if sign.but_not and sign.but_not.search(line.text):
        return None
    if sign.also:
        if not (match := sign.also.search(line.text)):
            return None
        values |= _groups(match)
    if sign.not_near and sign.not_near.search(line.around):
        return None
    if sign.near:
        if not (match := sign.near.search(line.around)):
            return None
        values |= _groups(match)
    return values


def _groups(match: re.Match[str]) -> dict[str, str]:
    return {name: value for name, value in match.groupdict().items() if value}
