"""`python launch.py MODULE JOB.json [ARGUMENTS]` runs a module of this folder under any interpreter.

`MODULE.main(job, *arguments)` returns an exit code, or a result, which is written beside the job.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
import types


def _stop_with_parent() -> None:
    """Standard input is a pipe that the parent holds open. When that ends, so does all that this step started."""
    import threading

    kill_session = importlib.import_module("_torchmatrix.stop").kill_session
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        os.read(lifeline, 1)
        kill_session(os.getpid())

    threading.Thread(target=watch, daemon=True).start()


def _launch() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    # Under a name of its own, nothing here can hide a module of the project being built.
    sys.path[:] = [path for path in sys.path if os.path.realpath(path) != os.path.realpath(here)]
    package = sys.modules["_torchmatrix"] = types.ModuleType("_torchmatrix")
    package.__path__ = [here]
    if os.environ.pop("TORCHMATRIX_LIFELINE", None):
        _stop_with_parent()
    module, job_file = sys.argv[1:3]
    with open(job_file, encoding="utf-8") as file:
        job = json.load(file)
    result = importlib.import_module("_torchmatrix." + module).main(job, *sys.argv[3:])
    if isinstance(result, int):
        sys.exit(result)
    with open(os.path.splitext(job_file)[0] + ".result.json", "w", encoding="utf-8") as file:
        json.dump(result, file)


if __name__ == "__main__":
    _launch()
