"""Which floating type a computation takes."""

from __future__ import annotations

import torch

_PER_DEVICE_AUTOCAST = hasattr(torch, "get_autocast_dtype")  # torch 2.4


def autocast_dtype(tensor: torch.Tensor) -> torch.dtype | None:
    """The reduced type, if autocast is on for this tensor. Like torch, it leaves float64 alone."""
    kind = "cuda" if tensor.is_cuda else tensor.device.type
    if tensor.dtype == torch.float64 or kind not in ("cuda", "cpu"):
        return None
    if _PER_DEVICE_AUTOCAST:
        return torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else None
    if kind == "cuda" and torch.is_autocast_enabled():
        return torch.get_autocast_gpu_dtype() if hasattr(torch, "get_autocast_gpu_dtype") else torch.float16
    if kind == "cpu" and hasattr(torch, "is_autocast_cpu_enabled") and torch.is_autocast_cpu_enabled():
        return torch.bfloat16
    return None


def float32_under_autocast(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if autocast_dtype(tensor) is None else tensor.float()


def widened(tensor: torch.Tensor) -> torch.Tensor:
    """`tensor` in the type that the references accumulate in."""
    return tensor if tensor.dtype == torch.float64 else tensor.float()
