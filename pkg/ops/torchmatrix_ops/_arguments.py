"""Checks that explain a bad argument in the caller's terms, the same on every device.

They run on every call, so each passes with as few steps as it can.
"""

from __future__ import annotations

import numbers
from typing import Sequence

import torch

_KERNEL_DTYPES = (torch.float32, torch.float16, torch.bfloat16)
_INTEGERS = (int, numbers.Integral, getattr(torch, "SymInt", int))  # a size is symbolic while it is being traced


def check_tensor(name: str, tensor: object, beside: torch.Tensor | None = None) -> None:
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}")
    if beside is not None and tensor.device != beside.device:
        raise ValueError(f"{name} is on {tensor.device} but the input is on {beside.device}; move one with .to()")


def check_floats(name: str, tensor: torch.Tensor, beside: torch.Tensor | None = None) -> None:
    if not isinstance(tensor, torch.Tensor) or (beside is not None and tensor.device != beside.device):
        check_tensor(name, tensor, beside)
    if tensor.dtype not in _KERNEL_DTYPES and (tensor.is_cuda or tensor.dtype != torch.float64):
        raise TypeError(
            f"{name} must be float32, float16 or bfloat16 (or float64 on the CPU), not {tensor.dtype}; "
            "convert it with .float()"
        )


def check_shape(name: str, tensor: torch.Tensor, *shape: int | str) -> None:
    """A word in `shape` stands for any size."""
    sizes = tensor.shape
    fits = len(sizes) == len(shape)
    for wanted, size in zip(shape, sizes):
        if not isinstance(wanted, str) and wanted != size:
            fits = False
    if not fits:
        raise ValueError(f"{name} must have shape [{', '.join(map(str, shape))}], not {list(sizes)}")


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_integer(name: str, value: int, low: int, high: int = 2**30) -> None:
    if not isinstance(value, _INTEGERS) or not low <= value <= high:
        raise ValueError(f"{name} must be an integer from {low} to {high}, not {value!r}")
