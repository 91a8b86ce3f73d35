"""Run a mended compiler command, through the cache where that is possible."""

from __future__ import annotations

import subprocess
from typing import Callable

from ..call.command import Command
from ..outcome import Outcome
from ..settings import Settings
from .links import is_cacheable, link_fast
from .request import request_of

__all__ = ["Outcome", "execute"]


def execute(command: Command, settings: Settings, is_mendable: Callable[[bytes], bool]) -> Outcome:
    """Errors that `is_mendable` knows are the source's own, so they are returned without a try the stock way."""

    def stock() -> Outcome:
        argv = [settings.layout.tool(command.tool), *command.arguments]
        done = subprocess.run(argv, stderr=subprocess.PIPE, check=False)
        return Outcome(done.returncode, done.stderr)

    if settings.policy.plain:
        return stock()
    if is_cacheable(command, settings):
        return link_fast(command, settings, stock)
    request = request_of(command)
    if request is None:
        return stock()
    # This is imported late, because a build runs its compilers many times without compiling anything.
    from .compile import compile_fast

    return compile_fast(request, settings, stock, is_mendable)
