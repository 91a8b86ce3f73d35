"""A research repository's setup.py, with the faults that such files have. Each alone stops a stock build."""

import os
import subprocess
from distutils.core import setup

import torch
from oldtools import NAME
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

if not torch.cuda.is_available() or os.environ.get("FORCE_CUDA") != "1":
    raise SystemExit("this needs a GPU")
if not os.path.isdir("/usr/local/cuda-9.0/include"):
    raise SystemExit("this needs /usr/local/cuda-9.0")
os.environ["PATH"] = "/usr/local/cuda-9.0/bin:" + os.environ["PATH"]


def said(command):
    return subprocess.check_output(command.split(), text=True).strip()


print("capability:", torch.cuda.get_device_capability())
print("nvidia-smi:", said("nvidia-smi --query-gpu=compute_cap --format=csv,noheader"))
print("revision:", said("git describe --tags"), said("git rev-parse --short HEAD"))
print("archs:", os.environ.get("LEGACY_ARCHS"))

flags = ["-std=c++14", "-Iinclude", "-I/usr/local/cuda-9.0/include", "-isystem", "/usr/include"]
setup(
    name=NAME,
    setup_requires=["torch==1.4.0", "pytest-runner"],
    ext_modules=[
        CUDAExtension(
            NAME,
            ["module.cpp", "../common/kernel.cu"],
            extra_compile_args={"cxx": [*flags, "-march=native"], "nvcc": [*flags, "-arch=sm_35"]},
        )
    ],
    cmdclass={"build_ext": BuildExtension},
)
