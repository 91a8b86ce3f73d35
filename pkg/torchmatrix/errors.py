"""The errors that end a command, each kind with its exit code."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import ClassVar


class TorchmatrixError(Exception):
    """Names the cause, the place (a file and line, or a combination) and the next step."""

    exit_code: ClassVar[int] = 1

    def __init__(self, cause: str, fix: str = "", *, place: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix
        self.place = place

    def __str__(self) -> str:
        text = f"{self.place}: {self.cause}" if self.place else self.cause
        return f"{text}\n{self.fix}" if self.fix else text


class CheckFailed(TorchmatrixError):
    """A build, audit, test or check failed."""

    exit_code = 1


class BadInput(TorchmatrixError):
    """A file or an argument is wrong."""

    exit_code = 2


class MachineLacks(TorchmatrixError):
    """This machine has no engine, GPU, disk or network for the job."""

    exit_code = 3


def closest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is most likely a misspelling of."""
    by_folded = {choice.casefold(): choice for choice in choices}
    longer = [choice for choice in by_folded if choice.startswith(word.casefold())]
    found = get_close_matches(word.casefold(), longer or by_folded, n=1, cutoff=0 if longer else 0.5)
    return by_folded[found[0]] if found else None
