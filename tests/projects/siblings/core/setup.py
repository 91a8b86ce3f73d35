import subprocess

from setuptools import setup

subprocess.run(["nvcc", "-shared", "-Xcompiler=-fPIC", "kernel.cu", "-o", "corelib/kernels.so"], check=True)
setup(name="siblings-core", version="1.0", packages=["corelib"], package_data={"corelib": ["*.so", "*.h"]})
