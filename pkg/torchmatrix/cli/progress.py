"""Show progress as a live table on a terminal, and as plain lines anywhere else."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from torchmatrix.cli import output

if TYPE_CHECKING:
    from rich.table import Table


@dataclass
class _Row:
    stage: str = ""
    files: int = 0
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None

    @property
    def elapsed(self) -> str:
        minutes, seconds = divmod(int((self.ended or time.monotonic()) - self.started), 60)
        return f"{minutes}:{seconds:02}"


class Progress:
    def __init__(self, *, live: bool, verbose: bool) -> None:
        self._rows: dict[str, _Row] = {}
        self._live = live
        self._verbose = verbose
        self.release_terminal: Callable[[], None] = lambda: None
        """Take the live table away, so that another program can have the terminal."""

    def note(self, text: str) -> None:
        output.note(text)

    def warn(self, text: str) -> None:
        output.warn(text)

    def stage(self, task: str, stage: str) -> None:
        self._rows.setdefault(task, _Row()).stage = stage
        self._line(task, stage)

    def compiled(self, task: str, file: str) -> None:
        self._rows[task].files += 1
        self._line(task, f"compiled {file}")

    def output(self, task: str, line: str) -> None:
        if self._verbose:
            output.note(f"{task} | {line}")

    def done(self, task: str, status: str) -> None:
        row = self._rows.setdefault(task, _Row())
        row.stage, row.ended = status, time.monotonic()
        self._line(task, status)

    def table(self) -> "Table":
        from rich.table import Table
        from rich.text import Text

        table = Table("combination", "stage", "files compiled", "time", box=None, pad_edge=False)
        rows = list(self._rows.items())
        for task, row in [item for item in rows if item[1].ended][-12:] + [item for item in rows if not item[1].ended]:
            style = "red" if row.stage == "failed" else "green" if row.ended else "cyan"
            table.add_row(Text(task), Text(row.stage, style), str(row.files or ""), row.elapsed)
        return table

    def _line(self, task: str, text: str) -> None:
        if not self._live:
            output.note(f"[{self._rows[task].elapsed}] {task}: {text}")


@contextmanager
def show_progress(verbose: bool = False) -> Iterator[Progress]:
    live = sys.stderr.isatty() and not os.environ.get("CI") and os.environ.get("TERM") != "dumb"
    progress = Progress(live=live, verbose=verbose)
    if not live:
        yield progress
        return
    from rich.console import Console
    from rich.live import Live

    console = Console(stderr=True, soft_wrap=True)
    with Live(console=console, get_renderable=progress.table, transient=True, redirect_stdout=False) as table:
        progress.release_terminal = table.stop
        yield progress
