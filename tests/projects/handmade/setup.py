"""Runs the compilers by hand, as make.sh says, and packs the libraries that come of it. A test writes make.sh."""

import subprocess
from pathlib import Path

from setuptools import setup

Path("handmade").mkdir()
subprocess.run(["sh", "-e", "make.sh"], check=True)
setup(name="handmade", version="1.0", packages=["handmade"], package_data={"handmade": ["*.so"]})
