"""The two memory layouts in which kernels read lines along an axis without a copy."""

from __future__ import annotations

from torch import Tensor


def axis_is_innermost(tensor: Tensor, dim: int) -> bool:
    """True of a channels-last image along its channels, and of [batch, time, classes] transposed for a loss."""
    return not tensor.is_contiguous() and tensor.movedim(dim, -1).is_contiguous()


def empty_lines(like: Tensor, dim: int, innermost: bool) -> Tensor:
    """A result as the library lays it out."""
    if not innermost:
        return like.new_empty(like.shape)
    return like.new_empty_strided(like.shape, like.new_empty(like.movedim(dim, -1).shape).movedim(-1, dim).stride())
