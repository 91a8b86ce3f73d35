"""A stand-in for NVIDIA's driver."""

import subprocess
from pathlib import Path

from torchmatrix.inside.shared.layout import TRIPLE
from torchmatrix.packages.conda import conda_prefix
from torchmatrix.packages.pinning import remembered_pins
from torchmatrix.packages.recipe import toolchain_requests


def gcc():
    """That of the test projects."""
    pins = remembered_pins(toolchain_requests("12.4", 11)["compilers"], {})
    return str(conda_prefix("compilers", pins, print) / f"bin/{TRIPLE}-gcc")


def shared_library(file, source, *flags):
    file.parent.mkdir(parents=True, exist_ok=True)
    argv = [gcc(), "-shared", "-fPIC", f"-Wl,-soname,{file.name}", "-xc", "-", "-xnone", *flags, "-o", file]
    subprocess.run(argv, input=source, text=True, check=True)
    return file


def fake_gpu(folder, arch=90, cuda=13000):
    """The variables under which a program finds one GPU of that arch, with a driver made for that CUDA."""
    source = Path(__file__).with_suffix(".c").read_text()
    shared_library(folder / "libcuda.so.1", source, f"-DARCH={arch}", f"-DCUDA={cuda}")
    return {"LD_LIBRARY_PATH": str(folder)}
