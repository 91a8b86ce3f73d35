"""An extension that needs every rule for old C++ and CUDA."""

import subprocess

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

subprocess.check_call(["make"])

SOURCES = ["module.cpp", "aten.cpp", "th.cpp", "thc.cu", "cccl.cpp", "cccl.cu", "runtime.cu", "textures.cu"]
SOURCES += ["warps.cu", "volatile.cu", "template_kernel.cu", "template_launch.cu", "macros.cpp", "thc_names.cpp"]

setup(
    name="antique",
    version="1.0",
    packages=["antique"],
    ext_modules=[
        CUDAExtension(
            "antique._C",
            SOURCES,
            extra_objects=["made.o", "factor.o"],
            libraries=["nvToolsExt", "cuda"],
            extra_compile_args={"cxx": ["-D_GLIBCXX_USE_CXX11_ABI=0"], "nvcc": []},
        )
    ],
    cmdclass={"build_ext": BuildExtension},
)
