"""Any bytes, in any size and from any kind of stream, are read whole and in bounded memory."""

import io
import tracemalloc
from collections.abc import Iterable
from itertools import chain, repeat
from typing import TYPE_CHECKING, BinaryIO, cast

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from torchmatrix.diagnose.explain import Explanation, explain
from torchmatrix.diagnose.explain.reader import BLOCK_BYTES, read_blocks
from torchmatrix.diagnose.explain.rules import bundled_rules

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

FAILURE = b"nvcc fatal   : Unsupported gpu architecture 'compute_89'"
CAUSE = "arch-unsupported-by-toolkit"

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
plain_lines = st.lists(st.text("abc XYZ019:/.é€語🙂", max_size=40), min_size=1, max_size=12)


class Pipe(io.RawIOBase):
    """Cannot seek, and returns no more than one piece for each read."""

    def __init__(self, pieces: Iterable[bytes]) -> None:
        self._pieces, self._piece = filter(None, pieces), io.BytesIO()

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if count := self._piece.readinto(buffer):
            return count
        self._piece = io.BytesIO(next(self._pieces, b""))
        return self._piece.readinto(buffer)


def pipe(pieces: Iterable[bytes]) -> BinaryIO:
    return cast(BinaryIO, Pipe(pieces))


@seeded
@given(plain_lines, st.sampled_from(["utf-8", "utf-16", "utf-32"]), st.integers(7, 5000), st.integers(1, 400))
def test_blocks_hold_the_whole_text_once_with_its_line_numbers(
    lines: list[str], encoding: str, size: int, copies: int
) -> None:
    text = "".join(f"{line}\n" for line in lines) * copies
    data = text.replace("b", "\x1b[1;31mb\x1b[0m").encode(encoding)
    seen = b""
    for block in read_blocks(pipe(data[at : at + 999] for at in range(0, len(data), 999)), size):
        assert block.first_line == seen.count(b"\n") + 1
        assert seen.endswith(block.data[: block.start])
        seen += block.data[block.start : block.end]
    assert seen.decode().removeprefix("\ufeff") == text


@seeded
@given(st.binary(max_size=300), st.binary(max_size=300))
def test_no_bytes_around_a_failure_hide_it(before: bytes, after: bytes) -> None:
    result = explain(pipe([b"build\n", before.replace(b"\0", b""), b"\n", FAILURE, b"\n", after.replace(b"\0", b"")]))
    assert (result.cause, result.evidence, result.line) == (CAUSE, FAILURE.decode(), before.count(b"\n") + 3)


@seeded
@given(st.binary(max_size=200), st.sampled_from([b"", b"\xff\xfe", b"\xfe\xff", b"a.c:1:1: error: "]))
def test_evidence_never_holds_a_control_character(data: bytes, start: bytes) -> None:
    evidence = explain(pipe([start, data])).evidence
    assert not [char for char in evidence if char != "\t" and (char < " " or "\x7f" <= char <= "\x9f")]


def test_an_empty_log_has_nothing_to_explain(capsys: pytest.CaptureFixture[str]) -> None:
    assert explain(pipe([])) == Explanation(None, "", None, "")
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("shift", [-70, -30, -1, 0, 20])
@pytest.mark.parametrize("filler", [b".", b"\n"], ids=["one line", "many lines"])
def test_a_message_on_the_edge_of_a_block_is_found(filler: bytes, shift: int) -> None:
    head = (b"." * 99 + filler).ljust(100) * (2 * BLOCK_BYTES // 100 + 1)
    head = head[: 2 * BLOCK_BYTES + shift]
    result = explain(pipe([head, b" ", FAILURE, b" ", head]))
    assert (result.cause, result.line) == (CAUSE, head.count(b"\n") + 1)
    assert FAILURE.decode() in result.evidence
    assert len(result.evidence) <= 4000


def test_the_line_that_settles_a_message_may_lie_in_the_next_block() -> None:
    error = b'k.cu(3): error: no instance of overloaded function "atomicAdd" matches the argument list\n'
    head = b"\n" * (BLOCK_BYTES - len(error))
    result = explain(pipe([head, error, b"argument types are: (__half *, __half)\n", head]))
    assert (result.cause, result.line) == ("arch-feature-missing", len(head) + 1)


def test_a_progress_bar_neither_hides_a_failure_nor_counts_as_lines() -> None:
    result = explain(pipe([b"start\n", b"warning: 10%\r20%\r30%\r", FAILURE, b"\n"]))
    assert (result.evidence, result.line) == (FAILURE.decode(), 2)


def test_a_failure_after_a_success_is_found_however_often_it_came_before() -> None:
    result = explain(pipe([(FAILURE + b"\n") * 50, b"Successfully installed a-1\n", FAILURE]))
    assert (result.cause, result.line) == (CAUSE, 52)


@pytest.mark.parametrize("ending", [b"\n", b" "], ids=["many lines", "one line"])
def test_memory_does_not_grow_with_the_log(ending: bytes) -> None:
    bundled_rules()
    piece = (b"compiling " + b"x" * 1013 + ending) * 1024

    def peak(pieces: int) -> int:
        tracemalloc.start()
        try:
            assert explain(pipe(chain(repeat(piece, pieces), [FAILURE]))).cause == CAUSE
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(32) < peak(10) + 4 * len(piece)
