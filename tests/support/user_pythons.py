"""Environments like a user's own, to install into."""

import os
import shutil
import subprocess
import zipfile
from dataclasses import dataclass
from pathlib import Path

from support.dists import snapshot
from torchmatrix.packages.pypi import run_uv


@dataclass(frozen=True)
class UserPython:
    root: Path

    @property
    def python(self):
        return self.root / "bin/python"

    @property
    def site(self):
        return next(self.root.glob("lib/python3.??/site-packages"))

    def files(self):
        return snapshot(self.site)

    def run(self, code):
        return subprocess.run([self.python, "-B", "-c", code], capture_output=True, text=True, cwd=self.root)

    def link_packages(self, python, without=()):
        """Hard links of another environment's packages: they take no room, and removing one harms nothing."""
        source = UserPython(python.parents[1]).site
        left_out = shutil.ignore_patterns(*without, "_virtualenv.*")(source, os.listdir(source))
        entries = [
            entry for entry in source.iterdir() if entry.name not in left_out and not (self.site / entry.name).exists()
        ]
        subprocess.run(["cp", "-al", *entries, self.site], check=True)
        return self

    def see_packages(self, python):
        """As a venv with --system-site-packages sees those of its base."""
        (self.site / "base.pth").write_text(f"{UserPython(python.parents[1]).site}\n")
        return self

    def add(self, wheel):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(self.site)
        return self


def new_venv(folder, python):
    """It has no pip."""
    assert run_uv(["venv", "--quiet", "--python", str(python), str(folder)], print, folder.parent).code == 0
    return UserPython(folder)


def tiny_wheel(folder, name, version, *requires, files=None):
    """In `folder/name/`, so that a web server's listings make the folder an index."""
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {each}" for each in requires)]
    members = {
        **(files or {f"{name.replace('-', '_')}/__init__.py": f"__version__ = {version!r}\n"}),
        f"{stem}.dist-info/METADATA": "\n".join(["Metadata-Version: 2.1", *metadata, ""]),
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    members[f"{stem}.dist-info/RECORD"] = "".join(f"{path},,\n" for path in [*members, f"{stem}.dist-info/RECORD"])
    (folder / name).mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(file := folder / name / f"{stem}-py3-none-any.whl", "w") as archive:
        for path, text in members.items():
            archive.writestr(path, text)
    return file
