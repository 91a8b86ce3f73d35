"""Stop a program and all that it started."""

from __future__ import annotations

import os
import signal
from contextlib import suppress


def kill_session(leader: int) -> None:
    """The process group is not enough: ninja gives each compiler a group of its own. The caller is killed last."""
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
