"""NVIDIA's libraries that lie outside the toolkit: in the wheels that torch brought, or among the system's packages.

That is where cuDNN and NCCL always are, and cuBLAS too in CUDA 10. The Dockerfile does the same for its plain shell.
"""

from __future__ import annotations

import sys
from pathlib import Path

_SYSTEM_PACKAGES = ("cublas", "cudnn", "nccl", "nvblas")


def link_nvidia_libraries(headers: Path, libraries: Path, cuda_home: Path) -> None:
    """Fill two folders with links to what the toolkit lacks. The wheels come first, since torch loads theirs."""
    libraries.mkdir()
    for file in _found("include/[!_]*", "include/{}*.h"):
        _link(headers / file.name, file, cuda_home / "include")
    for file in _found("lib/lib*.so*", "lib/x86_64-linux-gnu/lib{}*"):
        # A wheel has only the name with a version, and the linker looks for the one without.
        stem, suffix, _ = file.name.partition(".so")
        _link(libraries / (stem + suffix), file, cuda_home / "lib64")


def _found(in_wheels: str, in_usr: str) -> list[Path]:
    files = [file for site in filter(None, sys.path) for file in sorted(Path(site, "nvidia").glob(f"*/{in_wheels}"))]
    return files + [file for name in _SYSTEM_PACKAGES for file in sorted(Path("/usr").glob(in_usr.format(name)))]


def _link(link: Path, file: Path, toolkits_folder: Path) -> None:
    if file.exists() and not link.exists() and not (toolkits_folder / link.name).exists():
        link.symlink_to(file)
