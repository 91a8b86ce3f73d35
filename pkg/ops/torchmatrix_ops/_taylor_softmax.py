"""Softmax with a Taylor polynomial in place of the exponential."""

from __future__ import annotations

import torch
from torch import Tensor

from ._arguments import check_floats, check_integer
from ._autograd import differentiable
from ._library import runs_kernel
from ._lines import as_lines, axis_is_innermost
from ._precision import float32_under_autocast, widened

_kernel = differentiable("taylor_softmax", lambda input, order, log: input.new_empty(input.shape))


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
    if input.dim() == 0:
        return taylor_softmax(input[None], dim, order, log)[0]
    check_integer("dim", dim, -input.dim(), input.dim() - 1)
    dim %= input.dim()
    input = float32_under_autocast(input)
    if not runs_kernel(input):
        return reference(widened(input), dim, order, log).to(input.dtype)
    output: Tensor = _kernel(as_lines(input, dim), order, log)
    if axis_is_innermost(input, dim):
        return output.view(input.movedim(dim, -1).shape).movedim(-1, dim)
    return output.view(input.shape)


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
