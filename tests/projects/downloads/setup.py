"""Takes a ready-made binary unless its switch is set, as flash-attention and its descendants do."""

import os
import shutil
import subprocess

from setuptools import setup

os.mkdir("downloads")
if os.environ.get("MAMBA_FORCE_BUILD") == "TRUE":
    subprocess.run(["nvcc", "-shared", "-Xcompiler=-fPIC", "first.cu", "-o", "downloads/kernels.so"], check=True)
else:
    shutil.copy(os.environ["READY_MADE"], "downloads/kernels.so")
setup(name="downloads", version="1.0", packages=["downloads"], package_data={"downloads": ["*.so"]})
