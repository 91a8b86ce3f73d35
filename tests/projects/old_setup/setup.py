import subprocess

import aged
import numpy
from Cython.Build import cythonize
from pip.req import parse_requirements
from setuptools import Extension, setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

subprocess.check_call(["pip", "uninstall", "-y", "aged", "numpy"])
count = Extension("aged.count", ["aged/count.pyx"], include_dirs=[numpy.get_include()])

setup(
    name="aged",
    version=aged.__version__,
    use_2to3=True,
    python_requires=">=3.5.*, <3.8",
    setup_requires=["numpy==1.16.4"],
    install_requires=[str(each.req) for each in parse_requirements("requirements.txt", session=False)],
    ext_modules=[CUDAExtension("aged.kernel", ["kernel.cu"]), *cythonize([count])],
    cmdclass={"build_ext": BuildExtension},
)
