"""Install wheels into a new venv that sees this interpreter's packages and cannot change them."""

from __future__ import annotations

import os
import shlex
import site
import subprocess
import sys
import sysconfig
from pathlib import Path


def install_clean(venv: Path, wheels: list[Path], torch: str) -> bool:
    """Whether pip succeeded."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", str(venv)], check=True)
    sites = [path for path in sys.path if path in (*site.getsitepackages(), site.getusersitepackages())]
    own = next(venv.glob("lib/python*/site-packages"))
    (own / "base.pth").write_text("".join(f"import site; site.addsitedir({path!r})\n" for path in sites))
    _forward_scripts(venv)
    (venv / "constraints.txt").write_text(f"torch=={torch}\n")
    pip = [
        str(venv / "bin/python"),
        "-m",
        "pip",
        "install",
        "--no-compile",
        "--disable-pip-version-check",
        "--no-input",
    ]
    files = list(map(str, wheels))
    # First these very files, even if the same version is there already; then what they depend on.
    first = [*pip, "--quiet", "--no-index", "--no-deps", "--ignore-installed", *files]
    second = [*pip, "--quiet", "--no-cache-dir", "--constraint", str(venv / "constraints.txt"), *files]
    return all(subprocess.run(argv, check=False).returncode == 0 for argv in (first, second))


def _forward_scripts(venv: Path) -> None:
    """A script like `pytest` names the interpreter that installed it, which would not see the wheels."""
    python = shlex.quote(str(venv / "bin/python"))
    for script in Path(sysconfig.get_path("scripts")).iterdir():
        forward = venv / "bin" / script.name
        if script.is_file() and os.access(script, os.R_OK | os.X_OK) and not forward.exists():
            with script.open("rb") as file:
                first, second = file.readline(1024), file.readline(1024)
            if first.startswith(b"#!") and (b"python" in first or second.startswith(b"'''exec'")):
                forward.write_text(f'#!/bin/sh\nexec {python} {shlex.quote(str(script))} "$@"\n')
                forward.chmod(0o755)
