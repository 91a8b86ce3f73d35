"""Assemble or find a CUDA_HOME on this machine, with the usual bin, include and lib64 folders."""

import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from torchmatrix.host import process


def lacking_libraries(site_packages: Sequence[Path]) -> list[str]:
    """Those of cuBLAS and its relatives whose headers did not come with torch. conda's and older ones bring none."""
    headers = {"libcublas": "cublas_v2", "libcusolver": "cusolverDn", "libcusparse": "cusparse", "libcurand": "curand"}
    found = {header.stem for site in site_packages for header in site.glob("nvidia/*/include/cu*.h")}
    return [library for library, header in headers.items() if header not in found]


def link_cuda_home(home: Path, toolkit: Path, site_packages: Sequence[Path]) -> None:
    """Fill `home` with links to the toolkit's nvcc and runtime, and to the libraries in torch's NVIDIA wheels."""
    # conda-forge keeps headers and libraries under targets/, and NVIDIA's archives have them at the top.
    target = next(filter(Path.is_dir, [toolkit / "targets/x86_64-linux", toolkit]))
    libraries = sorted(folder for site in site_packages for folder in site.glob("nvidia/*/"))
    _merge(home / "bin", [toolkit / "bin"])
    _merge(home / "include", [target / "include", *(folder / "include" for folder in libraries)])
    _merge(home / "lib64", [target / "lib", target / "lib64", *(folder / "lib" for folder in libraries)])
    for versioned in sorted((home / "lib64").glob("lib*.so.*")):
        for_linking = versioned.with_name(versioned.name.partition(".so")[0] + ".so")
        if not for_linking.is_symlink():
            for_linking.symlink_to(versioned.name)
    (home / "lib").symlink_to("lib64")
    (home / "nvvm").symlink_to(toolkit / "nvvm")


def installed_toolkit(cuda: str) -> Path | None:
    """Find a complete toolkit of exactly this version. nvcc is asked, since folder names and variables can be wrong."""
    on_path = shutil.which("nvcc")
    candidates = (
        f"/usr/local/cuda-{cuda}",
        os.environ.get("CUDA_HOME"),
        os.environ.get("CUDA_PATH"),
        on_path and Path(on_path).resolve().parent.parent,
        "/usr/local/cuda",
        "/opt/cuda",
    )
    for home in map(Path, filter(None, candidates)):
        # /usr is passed over, because its C headers and libraries would hide those of the toolchain.
        if home != Path("/usr") and (home / "include/cuda_runtime.h").exists() and nvcc_version(home) == cuda:
            return home
    return None


def nvcc_version(home: Path) -> str | None:
    if not os.access(home / "bin/nvcc", os.X_OK):
        return None
    match = re.search(r"release ([0-9]+\.[0-9]+)", process.run([home / "bin/nvcc", "--version"]).tail)
    return match[1] if match else None


def _merge(folder: Path, sources: Iterable[Path]) -> None:
    """Make a folder of links to the entries of `sources`. Where several have the same name, the first wins."""
    folder.mkdir(parents=True)
    for source in filter(Path.is_dir, sources):
        for entry in source.iterdir():
            if not entry.name.startswith(("__init__", "__pycache__")) and not (folder / entry.name).is_symlink():
                (folder / entry.name).symlink_to(entry)
