"""Whether a machine runs some GPU code: its GPU, and its driver."""

from typing import Literal, NamedTuple

from torchmatrix.compat import facts
from torchmatrix.compat.arch import Arch, GpuCode
from torchmatrix.compat.versions import order


class Serving(NamedTuple):
    arch: Arch
    level: Literal["native", "ptx"]


def serving_code(code: GpuCode, gpu: Arch) -> Serving | None:
    """What the driver takes for this GPU: the nearest machine code, else the nearest PTX."""
    if sass := [arch for arch in code.sass if arch.sass_runs_on(gpu)]:
        return Serving(max(sass), "native")
    if ptx := [arch for arch in code.ptx if arch.ptx_runs_on(gpu)]:
        return Serving(max(ptx), "ptx")
    return None


def driver_lacks(cuda: str, driver_cuda: str | None, *, for_ptx: bool = False) -> str | None:
    """The driver that is needed, in words, if one made for `driver_cuda` will not do.

    From CUDA 11, machine code runs on any driver of its major version. PTX never does.
    """
    digits = 2 if for_ptx or order(cuda) < (11,) else 1
    if driver_cuda is None or order(driver_cuda)[:digits] >= order(cuda)[:digits]:
        return None
    if (toolkit := facts.toolkits().get(cuda)) is None:
        return f"a driver for CUDA {cuda}"
    return f"driver {toolkit.driver if for_ptx else toolkit.driver_same_major or toolkit.driver} or newer"
