"""The hash grid's floor: the time of a kernel that makes the same scattered requests and does nothing else."""

from __future__ import annotations

import ctypes
import shutil
import struct
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path

import torch

import torchmatrix_ops as ops

from .clocks import device_ms

READ_4, READ_8, ADD, ADD_TO_RECORD = range(4)


@cache
def _library() -> ctypes.CDLL:
    if not shutil.which("nvcc"):
        raise FileNotFoundError("the floor of scattered requests needs nvcc on PATH")
    major, minor = torch.cuda.get_device_capability()
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O2", "-shared", "-Xcompiler=-fPIC", f"-arch=sm_{major}{minor}"]
        subprocess.run(["nvcc", *flags, Path(__file__).with_suffix(".cu"), "-o", f"{folder}/requests.so"], check=True)
        return ctypes.CDLL(f"{folder}/requests.so")


def requests_ms(layout: ops.HashGridLayout, points: int, element_size: int) -> dict[str, float]:
    """The reads of the forward and the atomics of the backward, each in the fastest of several orders of levels."""
    packed = b"".join(
        struct.pack("f6I", level.scale, offset, level.size, level.hashed, *level.multipliers)
        for level, offset in zip(layout._levels, layout.offsets, strict=False)
    )
    levels = torch.frombuffer(bytearray(packed), dtype=torch.int32).view(layout.num_levels, -1).cuda()
    table, sink = torch.zeros(layout.offsets[-1], 2, device="cuda"), torch.zeros(1, device="cuda")
    # As in the operator, a level with four points to a cell is summed in records, which take fewer requests.
    coarse = sum(4 * (level.scale + 2) ** 3 <= points for level in layout._levels)

    def make(what: int, first: int, end: int, group: int) -> None:
        for level in range(first, end, group):
            at, to, unused = (ctypes.c_void_p(tensor.data_ptr()) for tensor in (levels[level], table, sink))
            if error := _library().make_requests(what, at, min(group, end - level), points, to, unused):
                raise RuntimeError(f"the requests kernel failed with CUDA error {error}")

    def fastest(what: int, first: int, end: int) -> float:
        make(what, first, end, 1)
        return min(device_ms(partial(make, what, first, end, group), 5) for group in (1, 2, 4, 8, 16))

    return {
        "reads": fastest(READ_4 if element_size == 2 else READ_8, 0, layout.num_levels),
        "atomics": fastest(ADD_TO_RECORD, 0, coarse) + fastest(ADD, coarse, layout.num_levels),
    }
