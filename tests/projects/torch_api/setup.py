"""One file that uses torch's real headers as extensions do, on the device and on the host."""

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="torch-api",
    version="1.0",
    ext_modules=[CUDAExtension("torch_api", ["ops.cu"])],
    cmdclass={"build_ext": BuildExtension},
)
