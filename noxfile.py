"""The tool's own sessions, and this project's checks and benchmarks."""

import sys
from pathlib import Path

import nox

# So that a bare nox works in a fresh clone: the sessions then install the tool for themselves.
sys.path.insert(0, str(Path(__file__).parent / "pkg"))
from torchmatrix.sessions import register

register(install=["-e", "."])


def _install_checks(session: nox.Session) -> None:
    session.install("-e", ".", *nox.project.dependency_groups(nox.project.load_toml("pyproject.toml"), "check"))


@nox.session(default=False, reuse_venv=True)
def unit(session: nox.Session) -> None:
    """The tests that need no torch, compiler or container. Arguments go to pytest."""
    _install_checks(session)
    session.run("pytest", "tests/unit", "-q", "-n", "auto", *session.posargs)


@nox.session(default=False, reuse_venv=True)
def check(session: nox.Session) -> None:
    """Lint, types and this project's tests. Arguments go to pytest: --containers, --no-skips."""
    _install_checks(session)
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports")
    session.run("mypy", "pkg/torchmatrix", "noxfile.py")
    # The extension is checked against the torch of the default combination, which the tests need anyway.
    mypy = [f"{session.bin}/mypy", "--python-executable", "python", "pkg/ops/torchmatrix_ops"]
    session.run("torchmatrix", "shell", "--engine", "local", "--", *mypy)
    session.run("pytest", *session.posargs)


@nox.session(default=False, reuse_venv=True)
def long(session: nox.Session) -> None:
    """The tests that take minutes each. Arguments go to pytest: --containers."""
    _install_checks(session)
    session.run("pytest", "--long", "-m", "long", *session.posargs)


@nox.session(default=False, reuse_venv=True)
def bench(session: nox.Session) -> None:
    """Time builds of public extensions against their stock builds."""
    session.install("-e", ".[cluster]", "psutil>=6")
    session.run("python", "benchmarks/builds.py", *session.posargs)


@nox.session(default=False, reuse_venv=True)
def corpus(session: nox.Session) -> None:
    """Build old extensions from PyPI, with plain pip and with the tool."""
    session.install("-e", ".")
    session.run("python", "benchmarks/corpus.py", *session.posargs)
