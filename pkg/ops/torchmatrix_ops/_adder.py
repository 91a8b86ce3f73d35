"""AdderNet's convolution: the negative L1 distance between each window and each filter."""

from __future__ import annotations

import itertools
from typing import Any, Iterator

import torch
from torch import Tensor

from ._arguments import check_floats, check_integer, check_shape
from ._library import runs_kernel
from ._operators import operator
from ._precision import float32_under_autocast, widened


def _shapes(input: Tensor, weight: Tensor, bias: Tensor | None, stride: int, padding: int) -> Tensor:
    height, width = ((size + 2 * padding - weight.shape[2]) // stride + 1 for size in input.shape[2:])
    return input.new_empty((input.shape[0], weight.shape[0], height, width))


_kernel = operator("adder_conv2d", _shapes, gradients=3)


def _taps(padded: Tensor, weight: Tensor, stride: int) -> Iterator[tuple[tuple[Any, ...], tuple[Any, ...]]]:
    """Indices of what each tap sees of the input, [N, H, W], and of its weights, [K]. Nothing larger is ever made."""
    size = weight.shape[2]
    down, across = padded.shape[2] - size + 1, padded.shape[3] - size + 1
    for c, i, j in itertools.product(range(weight.shape[1]), range(size), range(size)):
        yield (slice(None), c, slice(i, i + down, stride), slice(j, j + across, stride)), (slice(None), c, i, j)


class _Reference(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, padded: Tensor, weight: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(padded, weight)
        ctx.stride = stride
        output = _shapes(padded, weight, None, stride, 0).zero_()
        for seen, tap in _taps(padded, weight, stride):
            output -= (padded[seen][:, None] - weight[tap][:, None, None]).abs()
        return output

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        padded, weight = ctx.saved_tensors
        grad_input, raw = torch.zeros_like(padded), torch.zeros_like(weight)
        for seen, tap in _taps(padded, weight, ctx.stride):
            difference = padded[seen][:, None] - weight[tap][:, None, None]
            grad_input[seen] -= (grad * difference.clamp(-1, 1)).sum(1)
            raw[tap] = (grad * difference).sum((0, 2, 3))
        return grad_input, raw * (0.2 * raw.numel() ** 0.5 / raw.square().sum().sqrt().clamp(min=1e-12)), None


def adder_conv2d(
    input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: int = 1, padding: int = 0
) -> Tensor:
    """bias - sum |window - filter|, for `input` [N, C, H, W] and `weight` [K, C, R, R]. Padding counts as zeros.

    The gradients are AdderNet's, not derivatives: the weight's has a root mean square of 0.2 whatever the loss, so
    do not unscale it after loss scaling. Under autocast the result is float32: its mean dwarfs its spread.
    """
    check_floats("input", input)
    check_floats("weight", weight, input)
    check_shape("input", input, "N", "C", "H", "W")
    _, channels, height, width = input.shape
    check_shape("weight", weight, "K", channels, "R", "R")
    check_integer("stride", stride, 1)
    check_integer("padding", padding, 0)
    filters, _, size, across = weight.shape
    if size != across or weight.numel() == 0:
        raise ValueError(f"weight must hold square filters and not be empty, but its shape is {list(weight.shape)}")
    if height == 0 or width == 0 or height + 2 * padding < size or width + 2 * padding < size:
        raise ValueError(f"an input of {[height, width]} with padding {padding} is too small for filters of {size}")
    if bias is not None:
        check_floats("bias", bias, input)
        check_shape("bias", bias, filters)

    input = float32_under_autocast(input)
    if runs_kernel(input):
        output: Tensor = _kernel(input, weight, bias, stride, padding)
        return output
    padded = torch.nn.functional.pad(widened(input), [padding] * 4)
    output = _Reference.apply(padded, weight.to(padded.dtype), stride)  # type: ignore[no-untyped-call]
    if bias is not None:
        output = output + bias[:, None, None]
    return output.to(input.dtype)


class AdderConv2d(torch.nn.Module):
    """`adder_conv2d` as a module. Its parameters, `adder` and `b`, are named and drawn as AdderNet's are."""

    b: torch.nn.Parameter | None

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int,
        stride: int = 1,
        padding: int = 0,
        bias: bool = False,
    ) -> None:
        super().__init__()
        for name, value in ("in_channels", in_channels), ("out_channels", out_channels), ("kernel_size", kernel_size):
            check_integer(name, value, 1)
        self.stride, self.padding = stride, padding
        self.adder = torch.nn.Parameter(torch.empty(out_channels, in_channels, kernel_size, kernel_size))
        self.register_parameter("b", torch.nn.Parameter(torch.empty(out_channels)) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        torch.nn.init.normal_(self.adder)
        if self.b is not None:
            torch.nn.init.uniform_(self.b)

    def forward(self, input: Tensor) -> Tensor:
        return adder_conv2d(input, self.adder, self.b, self.stride, self.padding)

    def extra_repr(self) -> str:
        filters, channels, size, _ = self.adder.shape
        return f"{channels}, {filters}, {size}, stride={self.stride}, padding={self.padding}, bias={self.b is not None}"
