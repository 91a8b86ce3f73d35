"""How a compiler ended."""

from __future__ import annotations

import re
import signal
from dataclasses import dataclass

_KILLED = re.compile(rb"Killed signal terminated|died due to signal 9|^Killed$|: Killed \(program|out of memory", re.M)


@dataclass(frozen=True)
class Outcome:
    code: int
    messages: bytes
    """What the compiler wrote to standard error."""
    how: str = "stock"
    """How the output was made. `CompilerCall.how` lists the values."""

    @property
    def lacked_memory(self) -> bool:
        if self.code in (-signal.SIGKILL, 128 + signal.SIGKILL):
            return True
        return self.code != 0 and _KILLED.search(self.messages) is not None


class StepFailed(Exception):
    def __init__(self, code: int, messages: bytes) -> None:
        super().__init__(code)
        self.code, self.messages = code, messages
