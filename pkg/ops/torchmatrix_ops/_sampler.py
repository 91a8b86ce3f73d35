"""The spatial transformer: an affine grid, bilinear sampling with zeros outside, and the two fused."""

from __future__ import annotations

from typing import Sequence

import torch
from torch import Tensor

from ._arguments import check_choice, check_floats, check_integer, check_shape
from ._library import runs_kernel
from ._operators import operator
from ._precision import autocast_dtype, float32_under_autocast, widened

_CONVENTIONS = ("torch", "stn.pytorch")
_EDGES, _CENTRES, _SHORT_GRID = range(3)  # where -1 and +1 lie, in the library's order

_grid_kernel = operator(
    "affine_grid", lambda theta, rows, columns, alignment: theta.new_empty((theta.shape[0], rows, columns, 2))
)
_sample_kernel = operator(
    "sample", lambda input, points, rows, columns, _: input.new_empty((*input.shape[:2], rows, columns)), gradients=2
)


def _alignment(align_corners: bool, convention: str) -> int:
    check_choice("convention", convention, _CONVENTIONS)
    return _SHORT_GRID if convention == "stn.pytorch" else _CENTRES if align_corners else _EDGES


def _output_size(size: Sequence[int], *leading: int) -> tuple[int, int]:
    """Takes [H, W], or [N, C, H, W] as torch does; `leading` is what is known of N and C."""
    if len(size) not in (2, 4) or (len(size) == 4 and tuple(size)[: len(leading)] != leading):
        expected = ", ".join([*map(str, leading), *"NC"[len(leading) :]])
        raise ValueError(f"size must be [H, W] or [{expected}, H, W], not {list(size)}")
    check_integer("the height in size", size[-2], 0)
    check_integer("the width in size", size[-1], 0)
    return size[-2], size[-1]


def _in_xy_order(theta: Tensor, alignment: int) -> Tensor:
    if alignment != _SHORT_GRID:
        return theta
    return torch.cat([theta[..., :2].flip(2), theta[..., 2:]], 2).flip(1)


def _reference_grid(theta: Tensor, rows: int, columns: int, alignment: int) -> Tensor:
    def base(size: int) -> Tensor:
        index = torch.arange(size, dtype=theta.dtype, device=theta.device)
        if alignment == _SHORT_GRID:
            return 2 * index / size - 1
        return (2 * index - (size - 1)) / (max(size - 1, 1) if alignment == _CENTRES else size)

    by_x, by_y, constant = theta[:, None, None].unbind(-1)
    return by_x * base(columns)[:, None] + by_y * base(rows)[:, None, None] + constant


def _reference_sample(input: Tensor, grid: Tensor, alignment: int) -> Tensor:
    # torch's CPU sampler spreads NaN, and converts huge coordinates to integers unchecked.
    finite = grid.isfinite().all(-1)
    grid = grid.masked_fill(~finite[..., None], 0).clamp(-4, 4)
    output = torch.nn.functional.grid_sample(input, grid, align_corners=alignment != _EDGES)
    return output.masked_fill(~finite[:, None], 0)


def _sample(input: Tensor, points: Tensor, rows: int, columns: int, alignment: int) -> Tensor:
    _, _, height, width = input.shape
    if height == 0 or width == 0:
        raise ValueError(f"input must have at least one pixel, but its shape is {list(input.shape)}")
    if points.dtype != input.dtype and autocast_dtype(input) is not None:
        input = input.float()  # as torch's sampler does
    if runs_kernel(input):
        output: Tensor = _sample_kernel(input, points, rows, columns, alignment)
        return output
    wide = widened(input)
    points = points.to(wide.dtype)
    grid = _reference_grid(points, rows, columns, alignment) if points.dim() == 3 else points
    return _reference_sample(wide, grid, alignment).to(input.dtype)


def affine_grid(
    theta: Tensor, size: Sequence[int], align_corners: bool = False, *, convention: str = "torch"
) -> Tensor:
    """`torch.nn.functional.affine_grid` for `theta` [N, 2, 3]. `size` is [N, C, H, W], or just [H, W].

    With `convention="stn.pytorch"`, here and in the samplers, coordinates are in (y, x) order, corners are always
    aligned, and the base grid stops one step short of +1. Under autocast the grid is float32.
    """
    alignment = _alignment(align_corners, convention)
    check_floats("theta", theta)
    check_shape("theta", theta, "N", 2, 3)
    rows, columns = _output_size(size, theta.shape[0])
    theta = _in_xy_order(float32_under_autocast(theta), alignment)
    grid: Tensor
    if runs_kernel(theta):
        grid = _grid_kernel(theta, rows, columns, alignment)
    else:
        grid = _reference_grid(widened(theta), rows, columns, alignment).to(theta.dtype)
    return grid.flip(3) if alignment == _SHORT_GRID else grid


def grid_sample(input: Tensor, grid: Tensor, *, align_corners: bool = False, convention: str = "torch") -> Tensor:
    """`torch.nn.functional.grid_sample`, bilinear with zero padding, for `input` [N, C, H, W] and `grid` [N, P, Q, 2].

    The grid may be float32 beside a 16-bit input. A coordinate that is not finite samples zero.
    """
    alignment = _alignment(align_corners, convention)
    check_floats("input", input)
    check_floats("grid", grid, input)
    image, points = input.shape, grid.shape
    if len(image) != 4 or len(points) != 4 or points[0] != image[0] or points[3] != 2:  # quicker than the checks
        check_shape("input", input, "N", "C", "H", "W")
        check_shape("grid", grid, image[0], "P", "Q", 2)
    _, rows, columns, _ = points
    return _sample(input, grid.flip(3) if alignment == _SHORT_GRID else grid, rows, columns, alignment)


def affine_sample(
    input: Tensor, theta: Tensor, size: Sequence[int], align_corners: bool = False, *, convention: str = "torch"
) -> Tensor:
    """`grid_sample(input, affine_grid(theta, size))` without ever storing the grid. Its gradients are reproducible."""
    alignment = _alignment(align_corners, convention)
    check_floats("input", input)
    check_floats("theta", theta, input)
    check_shape("input", input, "N", "C", "H", "W")
    batch, channels, _, _ = input.shape
    check_shape("theta", theta, batch, 2, 3)
    rows, columns = _output_size(size, batch, channels)
    return _sample(input, _in_xy_order(theta, alignment), rows, columns, alignment)


class _Sampling(torch.nn.Module):
    def __init__(self, *, align_corners: bool = False, convention: str = "torch") -> None:
        super().__init__()
        check_choice("convention", convention, _CONVENTIONS)
        self.align_corners, self.convention = align_corners, convention


class _SizedSampling(_Sampling):
    def __init__(self, size: Sequence[int], align_corners: bool = False, *, convention: str = "torch") -> None:
        super().__init__(align_corners=align_corners, convention=convention)
        self.size = _output_size(size)


class GridSample(_Sampling):
    """`grid_sample` as a module."""

    def forward(self, input: Tensor, grid: Tensor) -> Tensor:
        return grid_sample(input, grid, align_corners=self.align_corners, convention=self.convention)


class AffineGrid(_SizedSampling):
    """`affine_grid` as a module, for grids of `size` [H, W]."""

    def forward(self, theta: Tensor) -> Tensor:
        return affine_grid(theta, self.size, self.align_corners, convention=self.convention)


class AffineSample(_SizedSampling):
    """`affine_sample` as a module, for outputs of `size` [H, W]."""

    def forward(self, input: Tensor, theta: Tensor) -> Tensor:
        return affine_sample(input, theta, self.size, self.align_corners, convention=self.convention)
