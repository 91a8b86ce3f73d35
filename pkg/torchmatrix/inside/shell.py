"""A shell, or one command, with the toolchain active."""

from __future__ import annotations

import os
import shutil
import signal
import sys
from typing import Any

from .activate import activate


def main(job: dict[str, Any]) -> int:
    variables = activate(job, source=None)
    if sys.prefix != sys.base_prefix:
        variables["VIRTUAL_ENV"] = sys.prefix
    # A start-up file could put the user's own CUDA and conda back in front.
    variables["PS1"] = rf"({job['name']}) \w \$ "
    command = job["command"] or (["bash", "--norc"] if shutil.which("bash") else ["sh"])
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, variables)
    except OSError as error:
        print(f"torchmatrix: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return 127
