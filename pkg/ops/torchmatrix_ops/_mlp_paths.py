"""Chooses between the MLP's fused kernels and cuBLAS. It is done here because tracing needs to know what is kept."""

from __future__ import annotations

import os

import torch
from torch import Tensor

_TORCH = tuple(int(part) for part in torch.__version__.split(".")[:2])
_TENSOR_CORES_FROM = {torch.float16: 7, torch.bfloat16: 8}  # major compute capability

# Unless this is set, older releases of torch refuse every matrix product while they are told to be deterministic.
_CUBLAS_ALWAYS_RUNS = os.environ.get("CUBLAS_WORKSPACE_CONFIG") in (":4096:8", ":16:8") or _TORCH >= (2, 11)


def fuses_well(dtype: torch.dtype, inputs: int, outputs: int, width: int, hidden: int, activation: str) -> bool:
    return width <= 64


def runs_in_layers(input: Tensor, outputs: int, width: int, hidden: int, activation: str) -> bool:
    return (
        not fuses_well(input.dtype, input.shape[-1], outputs, width, hidden, activation)
        and torch.cuda.get_device_properties(input.device).major >= _TENSOR_CORES_FROM.get(input.dtype, 0)
        and (_CUBLAS_ALWAYS_RUNS or not torch.are_deterministic_algorithms_enabled())
    )
