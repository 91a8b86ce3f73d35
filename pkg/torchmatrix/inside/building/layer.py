"""A venv that sees an environment's packages and takes what pip installs, so that the environment stays as locked."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from ..venvs import make_venv, site_packages


def make_layer(folder: Path) -> Path:
    make_venv(folder)
    # Without these, `pip` would be the machine's wherever the environment has no script of that name.
    for name in ("pip", "pip3", "pip{}.{}".format(*sys.version_info)):
        (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {shlex.quote(str(folder / "bin/python"))} -m pip "$@"\n')
        (folder / "bin" / name).chmod(0o755)
    return folder


def with_layer(variables: dict[str, str], layer: Path) -> dict[str, str]:
    """The variables under which `python`, `pip` and uv are the layer's."""
    path = variables["PATH"].split(os.pathsep)
    path.insert(path.index(os.path.dirname(sys.executable)), str(layer / "bin"))
    # CMake backends look for torch in their own interpreter's site-packages, which is now the layer's.
    prefixes = filter(None, [variables.get("CMAKE_PREFIX_PATH"), sysconfig.get_path("purelib")])
    return {
        **variables,
        "PATH": os.pathsep.join(path),
        "VIRTUAL_ENV": str(layer),
        "CMAKE_PREFIX_PATH": os.pathsep.join(prefixes),
    }


def enter_layer(layer: Path) -> None:
    """Make this process start the layer's Python, and import what is installed there.

    The process itself stays the environment's, because build scripts look for torch through `sysconfig` and `site`.
    """
    sys.executable = str(layer / "bin/python")
    sys.path.insert(0, str(site_packages(layer)))


def run_pip_apart(pip_main: Any) -> None:
    """Called within this process, pip would install into the environment."""
    pip_main.main = lambda args=None: subprocess.call([sys.executable, "-m", "pip", *(args or sys.argv[1:])])


def installed_in(layer: Path) -> list[str]:
    """Each package with its version, like numpy-1.26.4."""
    return sorted(path.stem for path in site_packages(layer).glob("*.*-info"))
