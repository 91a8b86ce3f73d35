"""Softmax with a Taylor polynomial in place of the exponential."""

from __future__ import annotations

import torch
from torch import Tensor

from ._arguments import check_floats, check_integer
from ._library import runs_kernel
from ._lines import axis_is_innermost, empty_lines
from ._operators import operator
from ._precision import float32_under_autocast, widened


def _shapes(input: Tensor, dim: int, innermost: bool, order: int, log: bool) -> Tensor:
    return empty_lines(input, dim, innermost)


_kernel = operator("taylor_softmax", _shapes, gradients=_shapes)


def check_order(order: int) -> None:
    check_integer("order", order, 2, 64)
    if order % 2:
        raise ValueError(f"order must be even, or the polynomial turns negative; use {order - 1} or {order + 1}")


def reference(input: Tensor, dim: int, order: int, log: bool) -> Tensor:
    series = torch.ones_like(input)
    for k in range(order, 0, -1):
        series = 1 + series * input / k
    output = series / series.sum(dim, keepdim=True)
    return output.log() if log else output


def taylor_softmax(input: Tensor, dim: int = -1, order: int = 2, log: bool = False) -> Tensor:
    """f(x) / sum(f(x)) along `dim`, or its logarithm, where f(x) = 1 + x + ... + x^order / order!.

    Unlike softmax it changes when the input is shifted, and very negative inputs get large probabilities, so
    masking with -inf does not work. Under autocast the result is float32.
    """
    check_floats("input", input)
    check_order(order)
    dims = input.dim()
    if dims == 0:
        return taylor_softmax(input[None], dim, order, log)[0]
    check_integer("dim", dim, -dims, dims - 1)
    dim %= dims
    input = float32_under_autocast(input)
    if not runs_kernel(input):
        return reference(widened(input), dim, order, log).to(input.dtype)
    output: Tensor = _kernel(input, dim, axis_is_innermost(input, dim), order, log)
    return output


class TaylorSoftmax(torch.nn.Module):
    """`taylor_softmax` as a module."""

    def __init__(self, dim: int = -1, order: int = 2, log: bool = False) -> None:
        super().__init__()
        check_order(order)
        self.dim, self.order, self.log = dim, order, log

    def forward(self, input: Tensor) -> Tensor:
        return taylor_softmax(input, self.dim, self.order, self.log)

    def extra_repr(self) -> str:
        return f"dim={self.dim}, order={self.order}, log={self.log}"
