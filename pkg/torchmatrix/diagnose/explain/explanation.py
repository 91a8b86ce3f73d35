"""From a stream of bytes to an explanation: read, scan, choose, write the fix."""

from dataclasses import dataclass
from typing import BinaryIO

from torchmatrix.diagnose.explain.fix import write_fix
from torchmatrix.diagnose.explain.reader import read_blocks
from torchmatrix.diagnose.explain.root_cause import first_error, root_cause
from torchmatrix.diagnose.explain.rules import bundled_rules
from torchmatrix.diagnose.explain.scan import rescan_unwrapped, scan
from torchmatrix.diagnose.explain.values import fix_values

_PACKAGE = "The package that fails to build is {failing_package}."
_OFFER = "`torchmatrix install --from` sees to this, with no change to the project."


@dataclass(frozen=True)
class Explanation:
    cause: str | None
    """The id of the root cause, or None if the log shows no known one."""
    evidence: str
    """The line that shows the cause; with no known cause the first real error; empty if there is neither."""
    line: int | None
    """Where the evidence is, counted from 1."""
    fix: str
    """What to do, in the log's own versions and paths; empty with no known cause."""


def explain(stream: BinaryIO) -> Explanation:
    """Read the stream once, to its end, in bounded memory."""
    rules = bundled_rules()
    found = scan(read_blocks(stream), rules)
    if root_cause(found, rules) is None:
        rescan_unwrapped(found, rules)
    if hit := root_cause(found, rules):
        cause = rules.causes[hit.name]
        sentences = [*(hit.sign.fix or cause.fix), _PACKAGE]
        is_mended = cause.is_mended if hit.sign.is_mended is None else hit.sign.is_mended
        sentences += [_OFFER] if is_mended and "own_build" not in found.context else []
        return Explanation(hit.name, hit.text, hit.line, write_fix(sentences, fix_values(hit, found)))
    if error := first_error(found):
        return Explanation(None, error.text, error.line, "")
    return Explanation(None, "", None, "")
