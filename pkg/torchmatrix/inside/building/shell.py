"""A shell, or one command, with the toolchain active."""

from __future__ import annotations

import shutil
import signal
import subprocess
import sys
from pathlib import Path

from ..shared.building import ShellRequest
from .activate import activate
from .attempt import ledger_of
from .layer import make_layer, with_layer
from .watch import watch


def main(request: ShellRequest, work: str) -> int:
    variables = activate(request.toolchain, Path(work, "toolchain"), Path(work, "compiled"), source=None)
    if request.layered:
        variables = with_layer(variables, make_layer(Path(work, "layer")))
    elif sys.prefix != sys.base_prefix:
        variables["VIRTUAL_ENV"] = sys.prefix
    # A start-up file could put the user's own CUDA and conda back in front.
    variables["PS1"] = rf"({request.prompt}) \w \$ "
    command = request.command or (["bash", "--norc"] if shutil.which("bash") else ["sh"])
    # The terminal sends these to the command too. Unlike SIG_IGN, a handler is not inherited.
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, lambda *_: None)
    try:
        process = subprocess.Popen(command, env=variables, close_fds=False)
    except OSError as error:
        print(f"torchmatrix: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return 127
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, lambda received, _: process.send_signal(received))
    # An interactive shell takes the terminal, and this process still writes to it.
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    code = watch(process, ledger_of(work), sys.stderr)
    return code if code >= 0 else 128 - code
