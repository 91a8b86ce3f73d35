"""Builds copies of the installed package whose kernels are only the PTX of one older architecture.

A new GPU compiles that PTX when it loads it, and so runs the old architecture's code path:

    python pkg/ops/checks/old_code_paths.py --nvcc /usr/local/cuda-12.4/bin/nvcc --out /tmp/paths 52 61 70
    PYTHONPATH=/tmp/paths/compute_52 pytest tests/ops

The kernels get that nvcc's runtime, linked statically, so it need not be torch's CUDA. This checks the sources and
says nothing about any wheel. The build needs no GPU.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import torch
from torch.utils import cpp_extension

import torchmatrix_ops

CSRC = Path(__file__).resolve().parents[3] / "csrc"
CXX = os.environ.get("CXX", "g++")


def run(*command: object) -> None:
    subprocess.run([str(word) for word in command], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("archs", nargs="+", type=int, metavar="ARCH", help="52 for compute_52")
    parser.add_argument("--nvcc", type=Path, required=True)
    parser.add_argument("--ccbin", default=CXX, help="a host compiler that this nvcc accepts")
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    runtime = next(arguments.nvcc.parents[1].glob("lib*/**/libcudart_static.a"), None)
    if runtime is None:
        parser.error(f"there is no libcudart_static.a in a lib folder of {arguments.nvcc.parents[1]}")

    torch_dir = Path(torch.__file__).parent
    with tempfile.TemporaryDirectory() as scratch:
        binding = Path(scratch, "library.o")
        includes = [
            f"-isystem{path}" for path in (*cpp_extension.include_paths(), f"{cpp_extension.CUDA_HOME}/include")
        ]
        abi = f"-D_GLIBCXX_USE_CXX11_ABI={torch.compiled_with_cxx11_abi():d}"
        run(CXX, "-c", "-fPIC", "-std=c++20", abi, *includes, CSRC / "library.cpp", "-o", binding)
        for arch in arguments.archs:
            package = arguments.out / f"compute_{arch}" / "torchmatrix_ops"
            shutil.rmtree(package, ignore_errors=True)
            shutil.copytree(Path(torchmatrix_ops.__file__).parent, package)
            objects = {source: Path(scratch, f"{source.parent.name}-{source.stem}.o") for source in CSRC.glob("*/*.cu")}
            flags = ["-O2", "-std=c++14", "-Xcompiler=-fPIC", f"-gencode=arch=compute_{arch},code=compute_{arch}"]
            for source, target in objects.items():
                run(arguments.nvcc, "-ccbin", arguments.ccbin, *flags, "-c", source, "-o", target)
            libraries = [
                runtime,
                f"-L{torch_dir / 'lib'}",
                "-lc10",
                "-lc10_cuda",
                "-ltorch_cpu",
                "-ltorch_cuda",
                "-ldl",
                "-lrt",
            ]
            library = package / "libtorchmatrix_ops.so"
            run(CXX, "-shared", "-s", binding, *objects.values(), *libraries, "-Wl,--exclude-libs,ALL", "-o", library)
            facts = package / "_built_for.json"
            facts.write_text(json.dumps({**json.loads(facts.read_text()), "machine_code": [], "ptx": [arch]}))
            print(f"PYTHONPATH={package.parent} pytest tests/ops", flush=True)


if __name__ == "__main__":
    main()
