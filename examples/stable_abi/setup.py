"""An operator that uses only torch's stable ABI and none of Python's, so one wheel serves later releases of both."""

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

library = CUDAExtension(
    "shrink._C",
    ["operator.cpp", "kernel.cu"],
    depends=["shrink.h"],
    # With a target of 2.10 (0x02, 0x0a), the headers hide whatever came later. USE_CUDA declares the CUDA functions.
    define_macros=[("TORCH_TARGET_VERSION", "0x020a000000000000"), ("USE_CUDA", None)],
    py_limited_api=True,
)

setup(
    name="shrink",
    version="1.0",
    packages=["shrink"],
    install_requires=["torch>=2.10"],
    ext_modules=[library],
    cmdclass={"build_ext": BuildExtension},
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
