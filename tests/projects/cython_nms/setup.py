"""Cython, with distutils taught to call nvcc, as detection code did before torch had cpp_extension."""

import os
from distutils.core import setup
from distutils.extension import Extension

from Cython.Distutils import build_ext

CUDA = "/usr/local/cuda-8.0"


class BuildWithNvcc(build_ext):
    def build_extensions(self):
        compiler = self.compiler
        compiler.src_extensions.append(".cu")
        stock = compiler._compile

        def compile_one(target, source, suffix, arguments, extra, options):
            if suffix != ".cu":
                return stock(target, source, suffix, arguments, extra, options)
            nvcc = [os.path.join(CUDA, "bin", "nvcc"), "-arch=sm_35", "--compiler-options", "'-fPIC'"]
            return compiler.spawn([*nvcc, *arguments, source, "-o", target])

        compiler._compile = compile_one
        super().build_extensions()


extension = Extension(
    "nms.gpu_nms",
    ["nms/kernel.cu", "nms/gpu_nms.pyx"],
    language="c++",
    libraries=["cudart"],
    library_dirs=[f"{CUDA}/lib64"],
    runtime_library_dirs=[f"{CUDA}/lib64"],
)
setup(name="nms", packages=["nms"], ext_modules=[extension], cmdclass={"build_ext": BuildWithNvcc})
