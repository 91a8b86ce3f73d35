"""Stop a program and all that it started."""

from __future__ import annotations

import os
import signal
from contextlib import suppress


def kill_session(leader: int) -> None:
    """Kill every process of a session, the caller last. ninja gives each compiler a process group of its own."""
    killed = {os.getpid()}
    while True:
        members = _members(leader) - killed
        if not members:
            break
        for member in members:
            with suppress(OSError):
                os.kill(member, signal.SIGKILL)
        killed |= members
    with suppress(OSError):
        os.killpg(leader, signal.SIGKILL)


def _members(leader: int) -> set[int]:
    members = set()
    for name in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else []):
        with suppress(OSError):
            if os.getsid(int(name)) == leader:
                members.add(int(name))
    return members
