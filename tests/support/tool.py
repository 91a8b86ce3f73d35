"""Run the real command, in a process of its own."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "torchmatrix"]


@dataclass(frozen=True)
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def torchmatrix(*arguments, cwd=None, env=None, code=0, stdin=None):
    """Fails unless the exit code is `code`; None takes any. A variable set to None is removed."""
    variables = {name: str(value) for name, value in {**os.environ, **(env or {})}.items() if value is not None}
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], cwd=cwd, env=variables, input=stdin or "", capture_output=True, text=True
    )
    assert code in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    assert "This is a fault in torchmatrix" not in done.stderr, done.stderr
    return Ran(done.returncode, done.stdout, done.stderr)
