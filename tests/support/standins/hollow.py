"""A stand-in that is quick to make and to push."""

import os
import subprocess

from filelock import FileLock

from support.debian_cuda import kept_folder
from support.standins.installers import debian_root


def hollow(tag, marker, torch="2.6.0"):
    """A small image with Debian's real Python, under PEP 668, whose torch and nvcc only say their versions.

    The Dockerfiles build on it, so it serves to test registries, daemons and layers. Nothing can be compiled for a GPU.
    """
    base = "localhost/stand-in:debian-python"
    with FileLock(kept_folder() / "hollow.lock"):
        if subprocess.run(["docker", "image", "inspect", base], capture_output=True).returncode:
            subprocess.run(["docker", "import", debian_root("bookworm", "python3", "python3-pip"), base], check=True)
    site = "/usr/local/lib/python3.11/dist-packages"
    script = f"""
        mkdir -p /usr/local/cuda/bin {site}
        printf '#!/bin/sh\\necho "Cuda compilation tools, release 12.4, V12.4.131"\\n' > /usr/local/cuda/bin/nvcc
        chmod +x /usr/local/cuda/bin/nvcc
        printf '__version__ = "{torch}"\\nclass version: cuda = "12.4"\\n' > {site}/torch.py
        echo 'deb http://127.0.0.1:9/retired /' > /etc/apt/sources.list.d/cuda.list
        echo {marker} > /marker
    """
    container = f"hollow-{os.urandom(4).hex()}"
    subprocess.run(["docker", "run", "--network=none", "--name", container, base, "sh", "-ec", script], check=True)
    subprocess.run(["docker", "commit", container, tag], check=True, capture_output=True)
    subprocess.run(["docker", "rm", container], check=True, capture_output=True)
    return tag
