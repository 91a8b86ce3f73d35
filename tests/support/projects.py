"""Small projects to build, and what comes of building them."""

import json
import shutil
from functools import cache
from pathlib import Path

from support.tool import REPOSITORY, torchmatrix

PROJECTS = REPOSITORY / "tests/projects"
ID = "cu124-torch2.6.0-py311"
"""The combination of the test projects. With the same `test.requires`, they all share one environment."""


def copy_project(folder, name="saxpy"):
    shutil.copytree(PROJECTS / name, folder, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    return folder


def edit(file, old, new):
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new, 1))


def append(file, text):
    file.write_text(file.read_text() + text)


def build_record(project, package="saxpy", combination=ID):
    return json.loads((project / "dist" / combination / package / "build.json").read_text())


def wheel_of(project, package="saxpy", combination=ID):
    return project / "dist" / combination / package / build_record(project, package, combination)["wheel"]


@cache
def environment_python():
    """The interpreter of the shared environment, with torch 2.6.0. Nothing may be installed into it."""
    ran = torchmatrix("shell", "--", "python", "-c", "import sys; print(sys.executable)", cwd=PROJECTS / "saxpy")
    return Path(ran.out.strip())
