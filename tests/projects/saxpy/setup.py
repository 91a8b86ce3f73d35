"""The smallest project with a kernel, a Python module and a symbol from torch. It compiles in seconds."""

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="saxpy",
    version="1.0",
    packages=["saxpy"],
    ext_modules=[CUDAExtension("saxpy._C", ["module.cpp", "kernel.cu"])],
    cmdclass={"build_ext": BuildExtension},
)
