"""A shell, or one command, with the toolchain active."""

from __future__ import annotations

import importlib.util
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from ..shared import import_hook
from ..shared.building import ShellRequest
from .activate import activate
from .attempt import ledger_of
from .layer import make_layer, with_layer
from .watch import watch

# It hides the sitecustomize that Python would have run, so it runs that too. A shell may start a Python 2.
_START = """\
import os, sys
if sys.version_info >= (3, 7):
    import _old_code
    from importlib.machinery import PathFinder
    _old_code.install({folder!a}, {{}}, is_verbose=True)
    spec = PathFinder.find_spec("sitecustomize", [path for path in sys.path if path != os.path.dirname(__file__)])
    if spec:
        exec(spec.loader.get_code("sitecustomize"), dict(__name__="sitecustomize", __file__=spec.origin))
"""


def main(request: ShellRequest, work: str) -> int:
    variables = activate(request.toolchain, Path(work, "toolchain"), Path(work, "compiled"), source=None)
    if request.layered:
        variables = with_layer(variables, make_layer(Path(work, "layer")))
    elif sys.prefix != sys.base_prefix:
        variables["VIRTUAL_ENV"] = sys.prefix
    _show_torch_to_cmake(variables)
    if request.python_rules:
        _mend_imports(request.python_rules, Path(work, "site"), variables)
    return run_attached(request.command, request.prompt, variables, work)


def run_attached(command: list[str], prompt: str, variables: dict[str, str], work: str) -> int:
    """Run the command on the user's terminal, or a shell if it is empty, and return its exit code."""
    variables = {**variables, "PS1": rf"({prompt}) \w \$ "}
    # A start-up file could put the user's own CUDA and conda back in front.
    command = command or (["bash", "--norc"] if shutil.which("bash") else ["sh"])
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


def _show_torch_to_cmake(variables: dict[str, str]) -> None:
    torch = importlib.util.find_spec("torch")
    found = [variables.get("CMAKE_PREFIX_PATH"), os.path.dirname(torch.origin or "") if torch else ""]
    variables["CMAKE_PREFIX_PATH"] = os.pathsep.join(filter(None, found))
    # CMake 4 refuses a project that names a minimum below this.
    variables.setdefault("CMAKE_POLICY_VERSION_MINIMUM", "3.5")


def _mend_imports(rules: list[list[object]], site: Path, variables: dict[str, str]) -> None:
    import_hook.copy_to(str(site / "_old_code"), rules)
    (site / "sitecustomize.py").write_text(_START.format(folder=os.path.realpath(".")))
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(site), variables.get("PYTHONPATH")]))
