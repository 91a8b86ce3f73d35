"""One budget of compile jobs for all the wrappers of a build, whatever make, ninja or CMake was told."""

from __future__ import annotations

import fcntl
import os
import time
from contextlib import ExitStack, contextmanager
from typing import IO, ClassVar, Iterator


class Slots:
    """A slot is a locked file, so a compiler that is killed gives its slot back."""

    _own: ClassVar[list[IO[str]]] = []
    """The slot in which this process runs, unless it has lent that or holds them all."""

    def __init__(self, folder: str, jobs: int) -> None:
        self._folder = os.path.join(folder, "slots")
        self._jobs = jobs
        os.makedirs(self._folder, exist_ok=True)

    @property
    def count(self) -> int:
        halvings = sum(name.startswith("halved") for name in os.listdir(self._folder))
        return max(1, self._jobs >> halvings)

    def halve(self, seen: int) -> None:
        """Halve the number of slots. Compilers that were killed together saw the same count, and halve it only once."""
        self._open(f"halved-{seen}").close()

    def try_take(self) -> IO[str] | None:
        """A free slot, held until it is closed."""
        for index in range(self.count):
            slot = self._open(str(index))
            try:
                fcntl.flock(slot, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                slot.close()
            else:
                return slot
        return None

    def spare(self) -> IO[str] | None:
        """A free slot that no compiler is waiting for."""
        with self._open("turn") as turn:
            try:
                fcntl.flock(turn, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return None
            return self.try_take()

    def wait(self) -> IO[str]:
        """The next free slot, held until it is closed."""
        # Compilers queue for slots, so that one which needs all of them is not starved.
        with self._turn():
            slot = self.try_take()
            while slot is None:
                time.sleep(0.05)
                slot = self.try_take()
        return slot

    @contextmanager
    def one(self) -> Iterator[None]:
        self._own.append(self.wait())
        try:
            yield
        finally:
            while self._own:
                self._own.pop().close()

    @property
    def can_lend(self) -> bool:
        return bool(self._own)

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Let another compiler have this process's slot. It is taken back after an error, which means more work."""
        self._own.pop().close()
        try:
            yield
        except Exception:
            self._own.append(self.wait())
            raise

    @contextmanager
    def all(self) -> Iterator[None]:
        with self._turn(), ExitStack() as stack:
            for index in range(self._jobs):
                fcntl.flock(stack.enter_context(self._open(str(index))), fcntl.LOCK_EX)
            yield

    def _turn(self) -> IO[str]:
        turn = self._open("turn")
        fcntl.flock(turn, fcntl.LOCK_EX)
        return turn

    def _open(self, name: str) -> IO[str]:
        return open(os.path.join(self._folder, name), "a")
