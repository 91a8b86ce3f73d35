"""A project that calls the driver itself, so that a stand-in driver can serve it. It loads without torch."""

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

library = CUDAExtension("launcher.kernel", ["kernel.cu"], extra_compile_args={"nvcc": ["-Xfatbin=-compress=false"]})
library.libraries = ["cudart_static", "dl", "pthread", "rt"]

setup(
    name="launcher",
    version="1.0",
    packages=["launcher"],
    ext_modules=[library],
    cmdclass={"build_ext": BuildExtension.with_options(no_python_abi_suffix=True)},
)
