"""Chooses between the MLP's fused kernels and cuBLAS. It is done here because tracing needs to know what is kept.

The limits are where the two took the same time on an H100 and an H200, over some hundreds of random networks.
"""

from __future__ import annotations

import os

import torch
from torch import Tensor

from ._library import architecture, is_compiling

_TORCH = tuple(int(part) for part in torch.__version__.split(".")[:2])
_TENSOR_CORES_FROM = {torch.float16: 70, torch.bfloat16: 80}
_SHARED_KIB = {70: 96, 75: 64, 80: 164, 90: 228, 100: 228}  # of a multiprocessor; the others have about 100

# Unless this is set, older releases of torch refuse every matrix product while they are told to be deterministic.
_CUBLAS_ALWAYS_RUNS = os.environ.get("CUBLAS_WORKSPACE_CONFIG") in (":4096:8", ":16:8") or _TORCH >= (2, 11)


def fuses_well(input: Tensor, outputs: int, width: int, hidden: int, activation: str, trains: bool) -> bool:
    inputs, arch = input.shape[-1], architecture(input)
    if inputs > 128 or outputs > 128:
        return False
    tensor_cores = arch >= _TENSOR_CORES_FROM.get(input.dtype, 1000)
    tiled = (width + 15) // 16 * 16
    weights = tiled * (inputs + (hidden - 1) * tiled + outputs)
    # With little work the launches take the time, and fusing needs the fewest. A traced batch may be of any size.
    if not is_compiling() and weights <= (32768 if tensor_cores else 8192) and input.numel() <= 8192 * inputs:
        return True
    if not tensor_cores:
        return max(inputs, width, outputs) <= 16 and hidden <= 6
    # The numbers that a row keeps in shared memory decide how many warps can work at once.
    room = _SHARED_KIB.get(arch, 100) / 228
    if not trains:
        return width <= {"relu": 192, "none": 64}.get(activation, 128) and 2 * tiled + inputs + outputs <= 700 * room
    if activation == "relu" and width <= 64 and arch >= 80:  # the kernel that works in registers
        return 2 * hidden * (32 if width <= 32 else 64) + 2 * inputs + outputs <= 1100 * room
    return 2 * hidden * tiled + 2 * inputs + outputs <= (700 if activation == "relu" else 600) * room


def runs_in_layers(input: Tensor, outputs: int, width: int, hidden: int, activation: str, trains: bool) -> bool:
    return (
        not fuses_well(input, outputs, width, hidden, activation, trains)
        and (input.dtype != torch.bfloat16 or architecture(input) >= 80)
        and (_CUBLAS_ALWAYS_RUNS or not torch.are_deterministic_algorithms_enabled())
    )
