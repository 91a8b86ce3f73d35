"""Each kind of message gets its cause and a fix in the log's own terms; look-alikes get none."""

import io
import re
from pathlib import Path

import pytest
from pydantic import ValidationError

from torchmatrix.diagnose.explain import explain
from torchmatrix.diagnose.explain.fix import write_fix
from torchmatrix.diagnose.explain.haystack import Haystack
from torchmatrix.diagnose.explain.lines import clean
from torchmatrix.diagnose.explain.pattern import Pattern, required_text
from torchmatrix.diagnose.explain.reader import Block
from torchmatrix.diagnose.explain.rules import Rules, bundled_rules

MESSAGES = Path(__file__).with_name("messages.txt").read_text(encoding="utf-8")
LOGS = sorted(Path(__file__).with_name("logs").glob("*.log"))
CASES = [case.split("\n", 1) for case in MESSAGES.split("\n=== ")[1:]]


@pytest.mark.parametrize(("header", "log"), CASES, ids=[header.split(" | ")[0] for header, _ in CASES])
def test_a_message_gets_its_cause_and_its_fix(header: str, log: str) -> None:
    cause, *phrases = header.split(" | ")
    result = explain(io.BytesIO(log.encode()))
    assert (result.cause or "none") == cause, log
    for phrase in phrases:
        assert phrase in (result.fix if result.cause else result.evidence)


def test_every_cause_has_an_example_and_a_row_in_the_manual() -> None:
    causes = set(bundled_rules().causes)
    shown = {header.split(" | ")[0] for header, _ in CASES}
    shown |= {log.name.partition(".")[0] for log in LOGS}
    assert shown - {"none"} == causes
    manual = (Path(__file__).parents[3] / "docs" / "explain.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^\| `([a-z0-9]+(?:-[a-z0-9]+)+)` \|", manual, re.MULTILINE)) == causes


def test_every_pattern_matches_a_sample() -> None:
    """A sign's pattern needs a sample of its own cause. The others serve any."""
    samples = [(header.split(" | ")[0], log) for header, log in CASES]
    samples += [(log.name.partition(".")[0], log.read_text("utf-8")) for log in LOGS]
    lines = [(cause, clean(line.encode())) for cause, log in samples for line in log.splitlines()]
    rules = bundled_rules()
    shared = (rules.success, *rules.context.values(), *rules.forms.values(), *(s.match for s in rules.errors.values()))
    wanted: list[tuple[str | None, Pattern]] = [(None, pattern) for group in shared for pattern in group]
    wanted += [
        (name, pattern) for name, cause in rules.causes.items() for sign in cause.signs for pattern in sign.match
    ]
    assert [
        (name, pattern.expression)
        for name, pattern in wanted
        if not any(name in (None, cause) and pattern.regex.search(line) for cause, line in lines)
    ] == []


def test_skipping_lines_for_speed_loses_no_match() -> None:
    rules = bundled_rules()
    signs = [*rules.errors.values(), *(sign for cause in rules.causes.values() for sign in cause.signs)]
    patterns = {pattern for sign in signs for pattern in rules.patterns(sign)}
    patterns |= {pattern for group in (rules.success, *rules.context.values()) for pattern in group}
    for raw in MESSAGES.encode().splitlines():
        haystack, text = Haystack(Block(raw, 0, len(raw), 1)), clean(raw)
        for pattern in patterns:
            assert bool(haystack.matches(pattern)) == bool(pattern.regex.search(text)), (pattern.expression, raw)


def test_only_text_that_every_match_holds_is_required() -> None:
    runs, choices = required_text(r"No (?:such|valid\d) files?(?: here)? at\.(?P<x>a|b)(?!c)\(?:")
    assert runs == ["no ", " file", " at.", ":"]
    assert choices == [["such", "valid"]]


@pytest.mark.parametrize("expression", ["first|second", r"\w+(?:error)"])
def test_an_expression_with_no_plain_text_to_look_for_is_refused(expression: str) -> None:
    with pytest.raises(ValueError, match=r"expression of its own|three plain characters"):
        Pattern(expression)


def test_a_rule_that_names_something_undefined_is_refused() -> None:
    empty = {"version": 1, "forms": {}, "quotation": "", "warning": "", "success": [], "errors": {}, "context": {}}
    cause = {"fix": [], "yields_to": ["rival"], "signs": [{"form": "wording", "needs": ["fact"]}]}
    with pytest.raises(ValidationError, match="a refers to fact, rival, wording"):
        Rules.model_validate(empty | {"causes": {"a": cause}})


def test_a_sentence_whose_value_is_unknown_is_left_out() -> None:
    sentences = ["Use {cuda:CUDA |a toolkit} and {gcc:gcc |a compiler}.", "Edit {place}.", "Keep {name}."]
    assert write_fix(sentences, {"cuda": "12.4", "name": "{gcc}"}) == "Use CUDA 12.4 and a compiler. Keep {gcc}."


@pytest.mark.parametrize("path", ["/cuda:/cuda$(reboot)", "/cuda:`reboot`/cuda", "/cuda:/cuda;reboot"])
def test_shell_syntax_in_a_log_does_not_reach_a_command_in_the_fix(path: str) -> None:
    log = f"CUDA_HOME={path}\nunable to execute '{path}/bin/nvcc': No such file or directory\n"
    result = explain(io.BytesIO(log.encode()))
    assert result.cause == "cuda-home-malformed"
    assert re.search(r"`export CUDA_HOME=[\w/.-]+`\. Correct", result.fix)


def test_the_tool_is_offered_where_it_mends_the_cause_and_not_in_its_own_log() -> None:
    error, unmended = b'k.cu(3): error: identifier "AT_CHECK" is undefined', b"fatal error: EGL/egl.h: No such file"
    fixes = [explain(io.BytesIO(log)).fix for log in (error, b"--- compile\n" + error, unmended)]
    assert all(fixes) and ["install --from" in fix for fix in fixes] == [True, False, False]
