import subprocess

from corelib import INCLUDE
from setuptools import setup

nvcc = ["nvcc", "-shared", "-Xcompiler=-fPIC", f"-I{INCLUDE}"]
subprocess.run([*nvcc, "kernel.cu", "-o", "opslib/kernels.so"], check=True)
setup(packages=["opslib"], package_data={"opslib": ["*.so"]})
