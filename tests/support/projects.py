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
def environment_python(project=PROJECTS / "saxpy"):
    """The interpreter of a project's environment; by default the shared one. Nothing may be installed into it."""
    find = "import importlib.util; print(importlib.util.find_spec('torch').origin)"
    return Path(torchmatrix("shell", "--", "python", "-c", find, cwd=project).out.strip()).parents[4] / "bin/python"
