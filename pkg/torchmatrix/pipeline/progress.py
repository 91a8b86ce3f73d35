"""Progress reports and logs of long-running work."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Protocol

from torchmatrix.errors import CheckFailed
from torchmatrix.files.atomic import write_whole
from torchmatrix.host.cache import scratch_folder
from torchmatrix.host.network import redact
from torchmatrix.inside.shared.building import COMPILED, FIRST_ERROR

# The copy of the sources is gone by the time anyone reads an error, so a file is named as it is in the project.
_WORKSPACE = re.compile(r"(?:/[^\s'\"]+/work/\w+/w|/tmp/torchmatrix)/source/")


class Reporter(Protocol):
    """Receives progress, notes and warnings. It is called from several threads."""

    def note(self, text: str) -> None: ...

    def warn(self, text: str) -> None: ...

    def stage(self, task: str, stage: str) -> None: ...

    def compiled(self, task: str, file: str) -> None: ...

    def output(self, task: str, line: str) -> None: ...

    def done(self, task: str, status: str) -> None: ...


class Task:
    def __init__(self, name: str, reporter: Reporter, file: IO[str]) -> None:
        self.name = name
        self.reporter = reporter
        self.seconds: dict[str, float] = {}
        self.log_file = Path(file.name)
        self._file = file

    def log(self, line: str) -> None:
        if line.startswith(FIRST_ERROR):
            # It stays out of the log, which gets the compiler's last word.
            self.reporter.note(f"{self.name}: {line.removeprefix(FIRST_ERROR)} (being confirmed without pruning)")
            return
        self._file.write(redact(line) + "\n")
        self.reporter.output(self.name, line)
        if line.startswith(COMPILED):
            self.reporter.compiled(self.name, line.removeprefix(COMPILED))

    def warn(self, text: str) -> None:
        self.log(f"torchmatrix: {text}")
        self.reporter.warn(f"{self.name}: {text}")

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        self.reporter.stage(self.name, name)
        self._file.write(f"--- {name}\n")
        started = time.monotonic()
        try:
            yield
        finally:
            self.seconds[name] = round(self.seconds.get(name, 0) + time.monotonic() - started, 2)

    def keep_log(self, path: Path) -> Path:
        write_whole(path, self.log_file.read_bytes())
        return path

    def failure(self, what: str) -> CheckFailed:
        """The first real error in the log so far, and what to do about it."""
        from torchmatrix.diagnose.explain import explain

        with self.log_file.open("rb") as log:
            found = explain(log)
        evidence, fix = (_WORKSPACE.sub("", text) for text in (found.evidence, found.fix))
        return CheckFailed(f"{what}: {evidence}" if evidence else what, fix)


@contextmanager
def open_task(name: str, reporter: Reporter) -> Iterator[Task]:
    with scratch_folder() as scratch, (scratch / "log").open("w", encoding="utf-8", buffering=1) as file:
        yield Task(name, reporter, file)
