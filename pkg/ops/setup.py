"""Builds ../../csrc into one shared library that needs torch but not Python, so one wheel serves every Python."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

import torch
from setuptools import Distribution, Extension, setup
from torch.utils import cpp_extension

try:
    from setuptools.command.bdist_wheel import bdist_wheel
except ImportError:  # before setuptools 70.1
    from wheel.bdist_wheel import bdist_wheel

CSRC = Path(__file__).resolve().parents[2] / "csrc"
LIBRARY = "libtorchmatrix_ops"


def sources(*patterns: str) -> list[str]:
    found = sorted(str(path) for pattern in patterns for path in CSRC.glob(pattern))
    if not found:
        raise SystemExit(f"No sources in {CSRC}. Build pkg/ops from within a whole checkout of the repository.")
    return found


def built_for() -> dict[str, object]:
    """What the package compares with the running torch and GPU before it touches the library."""
    # torch works out the targets, from TORCH_CUDA_ARCH_LIST or the GPUs present, so ask it rather than guess.
    flags = " ".join(cpp_extension._get_cuda_arch_flags())
    return {
        "torch": str(torch.__version__),
        "cuda": torch.version.cuda,
        "cxx11_abi": bool(torch.compiled_with_cxx11_abi()),
        "machine_code": sorted({int(number) for number in re.findall(r"code=sm_(\d+)", flags)}),
        "ptx": sorted({int(number) for number in re.findall(r"code=compute_(\d+)", flags)}),
    }


class BuildLibrary(cpp_extension.BuildExtension):
    def get_ext_filename(self, name: str) -> str:
        return str(Path(*name.split("."))) + ".so"

    def get_libraries(self, extension: Extension) -> list[str]:
        # Without libtorch_python, and without the libpython that Python 3.7 would add.
        return [name for name in extension.libraries if name != "torch_python"]

    def run(self) -> None:
        super().run()
        library = Path(self.get_ext_fullpath(self.extensions[0].name))
        library.with_name("_built_for.json").write_text(json.dumps(built_for(), indent=2) + "\n")


class WheelForAnyPython(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


class Licensed(Distribution):
    """Names the licence, since no way to do so in pyproject.toml suits setuptools both before 77 and since."""

    def parse_config_files(self, *arguments: Any, **options: Any) -> None:
        super().parse_config_files(*arguments, **options)
        self.metadata.license = "Apache-2.0"


setup(
    distclass=Licensed,
    ext_modules=[
        cpp_extension.CUDAExtension(
            f"torchmatrix_ops.{LIBRARY}",
            sources("*/*.cu", "library.cpp"),
            depends=sources("*/*.h", "*/*.cuh"),
            extra_compile_args={
                "cxx": ["-O1", "-g0", "-fvisibility=hidden"],  # bindings only check arguments; -O1 compiles sooner
                "nvcc": ["-O2", "-std=c++14", "-Xcompiler=-fvisibility=hidden", "-Xfatbin=-compress-all"],
            },
            extra_link_args=[f"-Wl,-soname,{LIBRARY}.so"],
        )
    ],
    cmdclass={"build_ext": BuildLibrary, "bdist_wheel": WheelForAnyPython},
)
