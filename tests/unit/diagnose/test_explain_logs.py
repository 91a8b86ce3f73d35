"""Whole logs get their cause, however they were captured."""

import io
import textwrap
from collections.abc import Callable
from pathlib import Path

import pytest

from torchmatrix.diagnose.explain import Explanation, explain

LOGS = sorted(Path(__file__).with_name("logs").glob("*.log"))


def each_line(before: str, after: str = "") -> Callable[[str], bytes]:
    return lambda text: "".join(f"{before}{line}{after}\n" for line in text.splitlines()).encode()


CAPTURES: dict[str, Callable[[str], bytes]] = {
    "crlf": each_line("", "\r"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "colour": lambda text: text.replace("error", "\x1b[01;31m\x1b[Kerror\x1b[m\x1b[K").encode(),
    "spelled colour": each_line("^[[91m", "^[[0m"),
    "github": each_line("2026-03-01T10:22:31.1234567Z "),
    "gh run view": each_line("build\tRun pip install\t2026-03-01T10:22:31.1234567Z "),
    "gitlab": each_line("2026-03-01T10:22:31.123456Z 01O \x1b[0K"),
    "jenkins": each_line("[2026-03-01T10:22:31.123Z] "),
    "buildkit in github": each_line("2026-03-01T10:22:31.1234567Z #12 104.2       "),
    "compose": each_line("trainer-1  | "),
    "torchrun": each_line("[rank3]: "),
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "invalid bytes": lambda text: b"".join(b"\xc3\xff " + line for line in text.encode().splitlines(keepends=True)),
}


def explained(data: bytes) -> Explanation:
    return explain(io.BytesIO(data))


@pytest.mark.parametrize("log", LOGS, ids=lambda log: log.stem)
def test_a_log_gets_its_cause_and_the_line_that_shows_it(log: Path) -> None:
    result = explained(log.read_bytes())
    assert (result.cause or "none") == log.name.partition(".")[0]
    assert bool(result.fix) == bool(result.cause)
    if log.stem == "none.successful-build":
        assert (result.evidence, result.line) == ("", None)
    else:
        assert result.line and result.evidence
        assert log.read_text(encoding="utf-8").splitlines()[result.line - 1].endswith(result.evidence)


@pytest.mark.parametrize("capture", CAPTURES)
def test_the_way_a_log_was_captured_changes_nothing(capture: str) -> None:
    for log in LOGS:
        assert explained(CAPTURES[capture](log.read_text(encoding="utf-8"))) == explained(log.read_bytes()), log.name


@pytest.mark.parametrize("columns", [80, 100, 120])
def test_a_message_that_was_wrapped_as_uv_does_on_a_terminal_keeps_its_cause(columns: int) -> None:
    wrapper = textwrap.TextWrapper(columns - 9, break_long_words=False, break_on_hyphens=False)
    for log in LOGS:
        lines = [part for line in log.read_text(encoding="utf-8").splitlines() for part in wrapper.wrap(line)]
        result = explained(each_line(" " * 9)("\n".join(lines)))
        assert (result.cause or "none") == log.name.partition(".")[0], log.name
        assert not result.line or lines[result.line - 1].split()[-1] in result.evidence, log.name


def test_the_archs_that_nvcc_was_really_given_outrank_those_in_the_echoed_command() -> None:
    log = (
        "torchmatrix: adjusted: replaced -gencode=arch=compute_37,code=sm_37\n"
        "nvcc -c sum.cu -gencode=arch=compute_35,code=sm_35\n"
        "torchmatrix: nvcc was really given -gencode=arch=compute_61,code=sm_61 -gencode=arch=compute_86,code=sm_86\n"
        'sum.cu(57): error: no instance of overloaded function "atomicAdd" matches the argument list\n'
        "            argument types are: (__half *, __half)\n"
    )
    fix = explained(log.encode()).fix
    assert "remove sm_61 " in fix and "sm_3" not in fix
