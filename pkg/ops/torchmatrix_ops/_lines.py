"""Shows a tensor to the kernels as [outer, length, inner], without a copy for the usual memory layouts."""

from __future__ import annotations

import torch


def axis_is_innermost(tensor: torch.Tensor, dim: int) -> bool:
    """True of a channels-last image along its channels, and of [batch, time, classes] transposed for a loss."""
    return tensor.movedim(dim, -1).is_contiguous()


def as_lines(tensor: torch.Tensor, dim: int) -> torch.Tensor:
    outer = inner = 1
    for size in tensor.shape[:dim]:
        outer *= size
    for size in tensor.shape[dim + 1 :]:
        inner *= size
    if axis_is_innermost(tensor, dim):
        return tensor.movedim(dim, -1).reshape(outer * inner, tensor.shape[dim], 1)
    return tensor.reshape(outer, tensor.shape[dim], inner)
