"""Turn a finished command line into its output."""

from __future__ import annotations

import re
import signal
import subprocess
from dataclasses import dataclass

from .command import Command
from .settings import Settings

_KILLED = re.compile(rb"Killed signal terminated|died due to signal 9|^Killed$|: Killed \(program|out of memory", re.M)


@dataclass(frozen=True)
class Outcome:
    code: int
    messages: bytes
    """What the compiler wrote to standard error."""
    how: str = "stock"

    @property
    def lacked_memory(self) -> bool:
        if self.code in (-signal.SIGKILL, 128 + signal.SIGKILL):
            return True
        return self.code != 0 and _KILLED.search(self.messages) is not None


def execute(command: Command, settings: Settings) -> Outcome:
    done = subprocess.run([settings.layout.tool(command.tool), *command.arguments], stderr=subprocess.PIPE, check=False)
    return Outcome(done.returncode, done.stderr)
