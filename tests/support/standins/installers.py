"""Packages from Debian, conda-forge and PyPI, put into a folder that becomes an image's root."""

import os
import shutil
import subprocess
import sys

import pytest
from filelock import FileLock

from support.debian_cuda import kept_folder

# In a process of its own, since rattler's threads can crash an interpreter that is shutting down.
_CONDA = """
import asyncio, os, sys, rattler
from rattler.package import BuildString
channel, cache, folder, place, *specs = sys.argv[1:]
machine = {"__linux": "5.4", "__unix": "0", "__glibc": "2.28", "__cuda": "13.0"}
virtual = [
    rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), BuildString("0"))
    for name, version in machine.items()
]
records = asyncio.run(rattler.solve([channel], specs, virtual_packages=virtual))
asyncio.run(rattler.install(records, folder, cache, show_progress=False, alternative_target_prefix=place))
os._exit(0)
"""


def debian_root(suite, *packages):
    """A tar of a minimal Debian."""
    tar = kept_folder() / ("-".join([suite, *packages]) + ".tar")
    with FileLock(f"{tar}.lock"):
        if not tar.exists():
            mmdebstrap = shutil.which("mmdebstrap") or pytest.skip("mmdebstrap is not installed")
            options = ["--quiet", "--variant=apt", "--dpkgopt=force-unsafe-io", f"--include={','.join(packages)}"]
            subprocess.run([mmdebstrap, *options, suite, tar.with_suffix(".part.tar")], check=True)
            tar.with_suffix(".part.tar").rename(tar)
    return tar


def conda_install(folder, *specs, cache, place=None):
    """`place` is where the folder is in the image."""
    channel = os.environ.get("TORCHMATRIX_CONDA_CHANNEL") or "conda-forge"
    subprocess.run([sys.executable, "-c", _CONDA, channel, cache, folder, place or folder, *specs], check=True)
    return folder


def pip_install(site, python, *requirements):
    target = ["--target", site, "--python", sys.executable, "--python-version", python]
    uv = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--no-cache", "--system-certs"]
    subprocess.run([*uv, *target, "--python-platform", "x86_64-manylinux_2_28", *requirements], check=True)
