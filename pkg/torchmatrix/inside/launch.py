"""`python launch.py MODULE REQUEST [ARGUMENTS]` runs a step of this folder under any interpreter.

It calls `MODULE.main(request, work, *arguments)`, where `work` is the request's folder. That returns an exit code, or
a result, which is written beside the request.
"""

from __future__ import annotations

import importlib
import os
import sys
import types


def _stop_with_parent() -> None:
    """Kill all that this step started when its parent ends, which closes the pipe on standard input."""
    import threading

    kill_session = importlib.import_module("_torchmatrix.shared.stop").kill_session
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        os.read(lifeline, 1)
        kill_session(os.getpid())

    threading.Thread(target=watch, daemon=True).start()


def _launch() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    # This folder is imported under a private name, so that it cannot hide a module of the project being built.
    sys.path[:] = [path for path in sys.path if os.path.realpath(path) != os.path.realpath(here)]
    package = sys.modules["_torchmatrix"] = types.ModuleType("_torchmatrix")
    package.__path__ = [here]
    if os.environ.pop("TORCHMATRIX_LIFELINE", None):
        _stop_with_parent()
    module, file, *arguments = sys.argv[1:]
    step, messages = (importlib.import_module(f"_torchmatrix.{name}") for name in (module, "shared.messages"))
    result = step.main(messages.read_message(file), os.path.dirname(file), *arguments)
    if isinstance(result, int):
        sys.exit(result)
    messages.write_message(messages.result_file(file), result)


if __name__ == "__main__":
    _launch()
