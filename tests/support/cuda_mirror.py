"""A stand-in for NVIDIA's server of redistributable archives: its manifest's format and its file names.

The names and versions are those of redistrib_11.8.0.json. The hashes are of the stand-in's own archives.
"""

import hashlib
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from filelock import FileLock

from support.debian_cuda import debian_toolkit, kept_folder

# Each component's version, and its files. A file goes to the first component that names it.
COMPONENTS = {
    "cuda_cuobjdump": ("11.8.86", ["bin/cuobjdump"]),
    "cuda_nvcc": ("11.8.89", ["bin/*", "nvvm", "include/crt", "include/fatbinary_section.h"]),
    "cuda_cccl": ("11.8.89", ["include/cub", "include/thrust", "include/cuda", "include/nv"]),
    "cuda_profiler_api": ("11.8.86", ["include/cuda_profiler_api.h", "include/cudaProfiler.h"]),
    "libcublas": ("11.11.3.6", ["include/cublas*", "lib/stubs/libcublas*"]),
    "libcurand": ("10.3.0.86", ["include/curand*", "lib/stubs/libcurand*"]),
    "libcusolver": ("11.4.1.48", ["include/cusolver*", "lib/stubs/libcusolver*"]),
    "libcusparse": ("11.7.5.86", ["include/cusparse*", "lib/stubs/libcusparse*"]),
    "cuda_cudart": ("11.8.89", ["include/*", "lib/lib*", "lib/stubs/libcuda.so"]),
}


def write_mirror(mirror, toolkit):
    """Share out the files of a folder with bin, include, lib and nvvm. They are moved."""
    manifest = {"release_date": "2022-10-03"}
    for component, (version, patterns) in COMPONENTS.items():
        top = toolkit.parent / f"{component}-linux-x86_64-{version}-archive"
        top.mkdir()
        (top / "LICENSE").write_text(f"The licence of {component}.\n")
        for path in [path for pattern in patterns for path in toolkit.glob(pattern)]:
            (top / path.relative_to(toolkit)).parent.mkdir(parents=True, exist_ok=True)
            path.rename(top / path.relative_to(toolkit))
        archive = mirror / component / "linux-x86_64" / f"{top.name}.tar.xz"
        archive.parent.mkdir(parents=True)
        subprocess.run(["tar", "-I", "xz -0", "-cf", archive, "-C", top.parent, top.name], check=True)
        content = archive.read_bytes()
        manifest[component] = {
            "name": component,
            "license": "CUDA Toolkit",
            "version": version,
            "linux-x86_64": {
                "relative_path": archive.relative_to(mirror).as_posix(),
                "sha256": hashlib.sha256(content).hexdigest(),
                "md5": hashlib.md5(content).hexdigest(),
                "size": str(len(content)),
            },
        }
    manifest["cuda_compat"] = {"name": "CUDA compat L4T", "version": "11.8.31339915", "linux-aarch64": {}}
    (mirror / "redistrib_11.8.0.json").write_text(json.dumps(manifest, indent=4))
    return mirror


def real_mirror():
    """Filled with the real nvcc 11.8 and its headers."""
    mirror = kept_folder() / "cuda-mirror"
    with FileLock(f"{mirror}.lock"):
        if not mirror.exists():
            with tempfile.TemporaryDirectory(dir=mirror.parent) as name:
                toolkit = shutil.copytree(debian_toolkit("11.8"), Path(name, "toolkit"), symlinks=True)
                (toolkit / "lib64").rename(toolkit / "lib")
                write_mirror(Path(name, "mirror"), toolkit).rename(mirror)
    return mirror
