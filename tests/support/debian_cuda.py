"""NVIDIA's real CUDA 11 compilers, unpacked from Debian's packages into the layout of NVIDIA's own installer."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from filelock import FileLock

SUITES = {"11.2": "bullseye", "11.8": "bookworm"}
_PACKAGES = "nvidia-cuda-toolkit nvidia-cuda-dev libcudart11.0 libthrust-dev libcub-dev"
# Debian spreads the toolkit over /usr. The large static libraries are left behind.
_GATHER = """
    for package in *.deb; do dpkg-deb --fsys-tarfile "$package" | tar -x --exclude='libcu[bfrs]*_static*.a' \
        --exclude='libnpp*' --exclude='libnvjpeg*' --exclude='./usr/share'; done
    own=usr/lib/nvidia-cuda-toolkit
    mkdir -p home/bin home/nvvm/bin home/lib64
    mv $own/bin/cicc home/nvvm/bin && mv $own/libdevice home/nvvm && mv usr/include home
    rm usr/bin/nvcc && mv usr/bin/* $own/bin/nvcc $own/bin/crt home/bin
    mv usr/lib/*/libcudart* usr/lib/*/libcudadevrt.a usr/lib/*/libculibos.a usr/lib/*/stubs home/lib64
"""
# nvcc finds the rest of the toolkit from the folder that it is in.
_PROFILE = """\
TOP = $(_HERE_)/..
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(TOP)/nvvm/bin:$(_HERE_):
INCLUDES += "-I$(TOP)/$(_TARGET_DIR_)/include" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/$(_TARGET_DIR_)/lib$(_TARGET_SIZE_)/stubs" "-L$(TOP)/$(_TARGET_DIR_)/lib$(_TARGET_SIZE_)"
"""  # noqa: E501


def kept_folder():
    """Where the tests keep their large downloads from one run to the next."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "torchmatrix-tests")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def debian_toolkit(cuda):
    """A CUDA_HOME with bin, include, lib64 and nvvm. It can be moved, and tests only read it."""
    home = kept_folder() / f"debian-cuda-{cuda}"
    with FileLock(f"{home}.lock"):
        if not home.exists():
            with tempfile.TemporaryDirectory(dir=home.parent) as folder:
                _download(cuda, folder)
                subprocess.run(["sh", "-ec", _GATHER], cwd=folder, check=True)
                Path(folder, "home/bin/nvcc.profile").write_text(_PROFILE)
                Path(folder, "home").rename(home)
    return home


def _download(cuda, folder):
    mmdebstrap = shutil.which("mmdebstrap") or pytest.skip("mmdebstrap is not installed")
    packages = _PACKAGES + " libcu++-dev" * (cuda == "11.8")
    fetch = f'--setup-hook=cd {folder} && export APT_CONFIG="$MMDEBSTRAP_APT_CONFIG" && apt-get -qq update'
    options = ["--quiet", "--variant=custom", "--mode=chrootless", "--skip=check/chrootless"]
    options += ["--components=main,contrib,non-free", f"{fetch} && apt-get -qq download {packages}"]
    subprocess.run([mmdebstrap, *options, SUITES[cuda], os.devnull], check=True)
