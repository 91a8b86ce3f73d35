"""The commands as nox sessions. A whole noxfile.py is:

from torchmatrix.sessions import register

register()
"""

import sys
from collections.abc import Sequence
from importlib.metadata import distributions

import nox

__all__ = ["register"]

_SESSIONS = {
    "build": (["build", "--test"], "Build, audit and test a wheel for each combination."),
    "test": (["test"], "Install the built wheels clean, and test them."),
    "shell": (["shell"], "Open a shell in a combination's environment."),
    "publish": (["publish"], "Add the built wheels to an index."),
    "dockerfiles": (["dockerfiles"], "Write a Dockerfile for each combination."),
}


def register(*, install: Sequence[str] = ()) -> None:
    """Add the sessions. If nox runs where torchmatrix is not installed, `install` tells pip where to get it."""
    needs_venv = bool(install) and not any(distributions(name="torchmatrix"))
    for name, (command, description) in _SESSIONS.items():
        _add(name, command, description, install if needs_venv else ())


def _add(name: str, command: list[str], description: str, install: Sequence[str]) -> None:
    def run(session: nox.Session) -> None:
        if install:
            session.install(*install)
        python = "python" if install else sys.executable
        # nox's own line would repeat the arguments, which may hold a token.
        session.run(
            python, "-m", "torchmatrix", *command, *session.posargs, log=False, stderr=None, interrupt_timeout=30
        )

    run.__doc__ = description
    nox.session(name=name, default=name == "build", reuse_venv=True, venv_backend=None if install else "none")(run)
