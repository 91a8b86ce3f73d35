"""Install wheels into a new venv, with pip or without."""

from __future__ import annotations

import configparser
import errno
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

from ..venvs import site_packages

_OTHER_DEPENDENCY = re.compile(r"^Requires-Dist: (?!torch(?![\w.-]))", re.MULTILINE)


def installed_path(venv: Path, name: str) -> Path:
    """Where a wheel's member goes."""
    match = re.fullmatch(r"[^/]+\.data/(\w+)/(.+)", name)
    if match is None:
        return site_packages(venv) / name
    elsewhere = {"scripts": venv / "bin", "data": venv, "headers": venv / "include"}
    return elsewhere.get(match[1], site_packages(venv)) / match[2]


def install_with_pip(venv: Path, wheels: list[Path], torch: str, downloads: Path) -> bool:
    """Install the wheels and their dependencies without changing torch. Returns whether pip succeeded."""
    pip = [str(venv / "bin/python"), "-m", "pip", "install", "--quiet", "--no-compile", "--no-input"]
    pip += ["--disable-pip-version-check", "--cache-dir", str(downloads), *map(str, wheels)]
    # First these very files, even if the same version is there already; then what they depend on.
    if not _succeeds([*pip, "--no-index", "--no-deps", "--ignore-installed"]):
        return False
    if not any(_OTHER_DEPENDENCY.search(_dist_info(wheel, "METADATA")) for wheel in wheels):
        return True
    (venv / "constraints.txt").write_text(f"torch=={torch}\n")
    return _succeeds([*pip, "--constraint", str(venv / "constraints.txt")])


def _succeeds(pip: list[str]) -> bool:
    """Run pip and return whether it succeeded. A full disk raises, so that it does not count against the wheel."""
    done = subprocess.run(pip, stderr=subprocess.PIPE, text=True, errors="replace")
    print(done.stderr, end="", file=sys.stderr, flush=True)
    for number in (errno.ENOSPC, errno.EDQUOT):
        if done.returncode and f"[Errno {number}]" in done.stderr:
            raise OSError(number, os.strerror(number))
    return done.returncode == 0


def install_offline(venv: Path, wheels: list[Path]) -> None:
    """Install the wheels by unpacking them, for a machine that may have no pip. Dependencies must be there already."""
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            for member in (member for member in archive.infolist() if not member.is_dir()):
                path, content = installed_path(venv, member.filename), archive.read(member)
                path.parent.mkdir(parents=True, exist_ok=True)
                is_script = path.parent == venv / "bin"
                path.write_bytes(re.sub(rb"\A#!pythonw?", b"#!/usr/bin/env python", content) if is_script else content)
                path.chmod(0o755 if is_script or member.external_attr >> 16 & 0o100 else 0o644)
        _add_commands(venv, _dist_info(wheel, "entry_points.txt"))


def link_torchs_libraries(venv: Path) -> None:
    """Link torch's and NVIDIA's libraries into the venv, where a wheel's RUNPATH expects them."""
    for folder in map(Path, filter(os.path.isabs, sys.path)):
        for libraries in (*folder.glob("torch/lib"), *folder.glob("nvidia/*/lib")):
            link = site_packages(venv) / libraries.relative_to(folder)
            if not link.exists():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(libraries)


def _add_commands(venv: Path, entry_points: str) -> None:
    groups = configparser.RawConfigParser(delimiters=("=",))
    groups.optionxform = str  # type: ignore[method-assign, assignment]
    groups.read_string(entry_points)
    for name, target in groups.items("console_scripts") if groups.has_section("console_scripts") else ():
        module, _, function = target.partition("[")[0].strip().partition(":")
        (venv / "bin" / name).write_text(
            f"#!/usr/bin/env python\nimport sys, {module} as module\nsys.exit(module.{function}())\n"
        )
        (venv / "bin" / name).chmod(0o755)


def _dist_info(wheel: Path, file: str) -> str:
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if re.fullmatch(rf"[^/]+\.dist-info/{file}", name)]
        return archive.read(names[0]).decode(errors="replace") if names else ""
