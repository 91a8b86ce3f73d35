"""A new venv that sees this interpreter's packages and cannot change them."""

from __future__ import annotations

import os
import shlex
import site
import subprocess
import sys
import sysconfig
from pathlib import Path


def make_venv(venv: Path) -> Path:
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", str(venv)], check=True)
    sites = [path for path in sys.path if path in (*site.getsitepackages(), site.getusersitepackages())]
    lines = (f"import site; site.addsitedir({path!a})\n" for path in sites)
    (site_packages(venv) / "base.pth").write_text("".join(lines))
    _forward_scripts(venv)
    return venv


def site_packages(venv: Path) -> Path:
    return next(venv.glob("lib/python*/site-packages"))


def _forward_scripts(venv: Path) -> None:
    """Give the venv its own `pytest` and the like. The originals run the outer Python, which cannot see the venv."""
    python = shlex.quote(str(venv / "bin/python"))
    for script in Path(sysconfig.get_path("scripts")).iterdir():
        forward = venv / "bin" / script.name
        if script.is_file() and os.access(script, os.R_OK | os.X_OK) and not forward.exists():
            with script.open("rb") as file:
                first, second = file.readline(1024), file.readline(1024)
            if first.startswith(b"#!") and (b"python" in first or second.startswith(b"'''exec'")):
                forward.write_text(f'#!/bin/sh\nexec {python} {shlex.quote(str(script))} "$@"\n')
                forward.chmod(0o755)
