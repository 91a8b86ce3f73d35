"""Other programs, run so that a time limit or Ctrl-C stops each with all its children."""

import os
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from torchmatrix.errors import MachineLacks
from torchmatrix.host.network import redact
from torchmatrix.inside.shared.stop import kill_session

Log = Callable[[str], None]
Argv = Sequence[str | os.PathLike[str]]

_running: set["subprocess.Popen[bytes]"] = set()
_cancelled = threading.Event()
_is_finishing = ContextVar("is_finishing", default=False)


@dataclass(frozen=True)
class Finished:
    code: int
    tail: str
    """The last lines of its output."""
    timed_out: bool = False


def discard(line: str) -> None:
    """A log function that ignores its line."""


def run(
    argv: Argv,
    log: Log = discard,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    timeout: float | None = None,
    stdin: IO[bytes] | int = subprocess.DEVNULL,
    stdout: IO[bytes] | None = None,
) -> Finished:
    """Run a program and pass its output to `log` line by line, with mirrors and credentials hidden.

    If `stdout` is given, only standard error is logged.
    """
    reader, writer = os.pipe()
    tail: deque[str] = deque(maxlen=60)
    expired = threading.Event()
    with open(reader, "rb") as output:
        try:
            child = subprocess.Popen(
                argv, env=env, cwd=cwd, stdin=stdin, stdout=stdout or writer, stderr=writer, start_new_session=True
            )
        except OSError as error:
            raise MachineLacks(f"cannot run {argv[0]}: {error.strerror}", "Install it, or add it to PATH.") from error
        finally:
            os.close(writer)
        with _watched(child, timeout, expired):
            while raw := output.readline(1 << 20):
                line = redact(raw.decode(errors="replace").rstrip("\r\n"))
                tail.append(line)
                log(line)
            child.wait()
    raise_if_cancelled()
    return Finished(child.returncode, "\n".join(tail).strip(), expired.is_set())


def run_attached(argv: Argv, env: Mapping[str, str] | None = None) -> int:
    """Give the terminal, and so Ctrl-C, to a program. Returns its exit code as a shell would."""
    previous = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        code = subprocess.call(argv, env=env)
    finally:
        signal.signal(signal.SIGINT, previous)
    return code if code >= 0 else 128 - code


def cancel_all() -> None:
    """Stop the programs of every thread; each of those threads then raises KeyboardInterrupt."""
    _cancelled.set()
    for child in list(_running):
        _kill(child)


def raise_if_cancelled() -> None:
    if _cancelled.is_set() and not _is_finishing.get():
        raise KeyboardInterrupt


@contextmanager
def finishing() -> Iterator[None]:
    """Within this, a thread can still run programs after `cancel_all`, in order to save its work."""
    token = _is_finishing.set(True)
    try:
        yield
    finally:
        _is_finishing.reset(token)


@contextmanager
def _watched(child: "subprocess.Popen[bytes]", timeout: float | None, expired: threading.Event) -> Iterator[None]:
    def watch() -> None:
        try:
            child.wait(timeout)
        except subprocess.TimeoutExpired:
            expired.set()
        # This runs after a normal exit too, because a background child would keep the output pipe open.
        _kill(child)

    _running.add(child)
    try:
        threading.Thread(target=watch, daemon=True).start()
        raise_if_cancelled()
        yield
    finally:
        _kill(child)
        _running.discard(child)
        if child.stdin:
            child.stdin.close()
        child.wait()


def _kill(child: "subprocess.Popen[bytes]") -> None:
    if sys.platform == "win32":
        child.kill()
    else:
        kill_session(child.pid)
