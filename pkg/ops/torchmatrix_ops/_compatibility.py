"""Whether this build suits a given torch and GPU, and if not, which wheel would. Pure functions of their facts."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from ._version import VERSION


class Torch(NamedTuple):
    version: str
    cuda: str | None
    cxx11_abi: bool

    @property
    def release(self) -> str:
        # PyPI's torch and PyTorch's own index give one build with and without a label.
        return self.version.partition("+")[0]

    @property
    def wheel(self) -> str:
        return f"torchmatrix-ops=={VERSION}+cu{(self.cuda or '').replace('.', '')}.torch{self.release}"

    def __str__(self) -> str:
        return f"torch {self.release} " + (f"with CUDA {self.cuda}" if self.cuda else "without CUDA")


class Build(NamedTuple):
    torch: Torch
    machine_code: Sequence[int]  # 86 stands for sm_86
    ptx: Sequence[int]


# The combination that has code for everything from sm_52 to sm_90.
_WIDEST = Torch("2.6.0", "12.4", cxx11_abi=False)
_REBUILD = "`pip install --no-build-isolation ./pkg/ops` in a checkout of torchmatrix"


def torch_mismatch(built: Torch, running: Torch) -> str | None:
    if (built.release, built.cuda) != (running.release, running.cuda):
        sides = f"torchmatrix_ops was built for {built}, but this is {running}."
        if running.cuda is None:
            return f"{sides} Install {built}, which {built.wheel} needs even for CPU tensors."
        return f"{sides} Install {running.wheel}, or build it with {_REBUILD}."
    if built.cxx11_abi != running.cxx11_abi:
        return (
            f"torchmatrix_ops was built for {built} and _GLIBCXX_USE_CXX11_ABI={built.cxx11_abi:d}, but this torch "
            f"has _GLIBCXX_USE_CXX11_ABI={running.cxx11_abi:d}. Build {running.wheel} against it with {_REBUILD}."
        )
    return None


def gpu_mismatch(build: Build, name: str, arch: int) -> str | None:
    # Machine code runs on later minor versions of its own major; PTX on anything later.
    if any(code // 10 == arch // 10 and code <= arch for code in build.machine_code):
        return None
    if any(code <= arch for code in build.ptx):
        return None
    held = [f"sm_{code}" for code in build.machine_code] + [f"compute_{code} (PTX)" for code in build.ptx]
    sides = f"{build.torch.wheel} has code for {', '.join(held)}, but the {name} is sm_{arch}."
    cuda = tuple(int(part) for part in (build.torch.cuda or "0").split("."))
    if arch < 52:
        return f"{sides} No wheel supports a GPU older than sm_52; use CPU tensors."
    if (arch < 70 and cuda >= (12, 8)) or (arch < 75 and cuda >= (13,)):
        return f"{sides} This torch has dropped that GPU too. Install {_WIDEST} and {_WIDEST.wheel}."
    return (
        f"{sides} Install a {build.torch.wheel} wheel that was built with sm_{arch}, "
        f"or build one with TORCH_CUDA_ARCH_LIST={arch // 10}.{arch % 10} and {_REBUILD}."
    )
