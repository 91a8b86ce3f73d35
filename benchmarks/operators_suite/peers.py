"""What the operators are compared with: the best plain PyTorch that we know for each, and Liger Kernel."""

from __future__ import annotations

import importlib.util
import itertools
import subprocess
import sys
import tempfile
from functools import partial, reduce
from operator import add, mul, xor
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import torchmatrix_ops as ops

LIGER = "liger-kernel==0.8.7"


class ShiftedAdder(torch.autograd.Function):
    """3 by 3 with padding 1, as nine shifted views, and with the filter gradient from cuDNN."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return -sum((view[:, None] - weight[:, :, i, j, None, None]).abs() for i, j, view in _shifts(x)).sum(2)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        grad_input = sum(
            view[:, :, None] * (weight[:, :, 2 - i, 2 - j, None, None] - x[:, None]).clamp(-1, 1)
            for i, j, view in _shifts(grad)
        ).sum(1)
        raw = torch.nn.grad.conv2d_weight(x, weight.shape, grad, padding=1)
        raw = raw - weight * grad.sum((0, 2, 3))[:, None, None, None]
        return grad_input, raw * (0.2 * raw.numel() ** 0.5 / raw.norm().clamp(min=1e-12))


def _shifts(x: Tensor) -> list[tuple[int, int, Tensor]]:
    padded, (height, width) = F.pad(x, [1, 1, 1, 1]), x.shape[2:]
    return [(i, j, padded[:, :, i : i + height, j : j + width]) for i in range(3) for j in range(3)]


def shifted_adder(x: Tensor, weight: Tensor) -> Tensor:
    return ShiftedAdder.apply(x, weight)


class UnfoldedAdder(torch.autograd.Function):
    """Any size and stride, from the unfolded input as AdderNet does, and with the filter gradient as a product."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, stride: int, padding: int) -> Tensor:
        ctx.size, ctx.window = x.shape[2:], {"kernel_size": weight.shape[2], "stride": stride, "padding": padding}
        windows = F.unfold(x, **ctx.window)
        ctx.save_for_backward(windows, weight)
        rows = (x.shape[2] + 2 * padding - weight.shape[2]) // stride + 1
        return -(windows[:, None] - weight.flatten(1)[..., None]).abs_().sum(2).unflatten(2, (rows, -1))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        windows, weight = ctx.saved_tensors
        grad, flat, grad_input, grad_weight = grad.flatten(2), weight.flatten(1), None, None
        if ctx.needs_input_grad[0]:
            shares = (flat[..., None] - windows[:, None]).clamp_(-1, 1).mul_(grad[:, :, None])
            grad_input = F.fold(shares.sum(1), ctx.size, **ctx.window)
        if ctx.needs_input_grad[1]:
            raw = ((grad @ windows.mT).sum(0) - flat * grad.sum((0, 2))[:, None]).view(weight.shape)
            grad_weight = raw * (0.2 * raw.numel() ** 0.5 / raw.norm().clamp(min=1e-12))
        return grad_input, grad_weight, None, None


def affine_sample(x: Tensor, theta: Tensor) -> Tensor:
    return F.grid_sample(x, F.affine_grid(theta, x.shape, align_corners=True), align_corners=True)


def affine_sample_without_matmul(x: Tensor, theta: Tensor) -> Tensor:
    """Most of torch's time goes to the thin matrix products in affine_grid; broadcasting avoids them."""
    rows, columns = (torch.linspace(-1, 1, size, device=x.device, dtype=x.dtype) for size in x.shape[2:])
    by_x, by_y, constant = theta[:, None, None].unbind(-1)
    return F.grid_sample(x, by_x * columns[:, None] + by_y * rows[:, None, None] + constant, align_corners=True)


def cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    return F.cross_entropy(logits, target, label_smoothing=0.1)


def liger_cross_entropy() -> Any:
    if importlib.util.find_spec("liger_kernel") is None:
        folder = tempfile.mkdtemp(prefix="liger-")
        command = ["install", "--quiet", "--no-deps", "--retries=0", "--target", folder, LIGER]
        if subprocess.run([sys.executable, "-m", "pip", *command], capture_output=True).returncode:
            raise ImportError(f"pip could not fetch {LIGER}; install it to have this row")
        sys.path.append(folder)
    from liger_kernel.ops.cross_entropy import LigerCrossEntropyFunction

    # An autograd function takes no keywords: weight, ignore_index, z-loss scale, smoothing.
    return lambda logits, target: LigerCrossEntropyFunction.apply(logits, target, None, -100, 0.0, 0.1)[0]


def taylor_softmax(x: Tensor, dim: int = -1, order: int = 2, log: bool = False) -> Tensor:
    series = 1 + x / order
    for k in range(order - 1, 0, -1):
        series = 1 + series * (x / k if k > 1 else x)
    output = series / series.sum(dim, keepdim=True)
    return output.log() if log else output


class HashGrid:
    """All levels and corners at once, as one gather."""

    def __init__(self, layout: ops.HashGridLayout) -> None:
        self.scales, self.sizes, self.hashed, self.multipliers = (
            torch.tensor(column, device="cuda")[:, None] for column in zip(*layout._levels, strict=True)
        )
        self.offsets = torch.tensor(layout.offsets[:-1], device="cuda")[:, None]
        self.upper = torch.tensor(list(itertools.product([False, True], repeat=layout.input_dim)), device="cuda")

    def __call__(self, points: Tensor, table: Tensor) -> Tensor:
        place = ((points[:, None] + 1) / 2 * self.scales + 0.5)[:, :, None]  # [points, levels, 1, axes]
        terms = ((place.long() + self.upper) * self.multipliers).unbind(-1)
        rows = (
            self.offsets + (torch.where(self.hashed, reduce(xor, terms), reduce(add, terms)) & 0xFFFFFFFF) % self.sizes
        )
        weights = reduce(mul, torch.where(self.upper, place.frac(), 1 - place.frac()).unbind(-1))
        wide = table.to(torch.promote_types(table.dtype, torch.float32))
        values = wide.index_select(0, rows.flatten()).view(*rows.shape, -1)
        return (weights[..., None] * values).sum(2).flatten(1).to(table.dtype)


ACTIVATIONS = {
    "none": lambda a: a,
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
    "squareplus": lambda a: (a + (a * a + 0.04).sqrt()) / 2,
    "softplus": partial(F.softplus, beta=10),
}


class Mlp:
    """A stack of linear layers. It takes the flat weights, or each layer's matrix as a model would hold them."""

    def __init__(self, output_dim: int, hidden_dim: int = 64, num_layers: int = 2, activation: str = "relu") -> None:
        self.outputs, self.width, self.hidden, self.activate = (
            output_dim,
            hidden_dim,
            num_layers,
            ACTIVATIONS[activation],
        )

    def matrices(self, inputs: int, weights: Tensor) -> list[Tensor]:
        sizes = [self.width * inputs] + [self.width**2] * (self.hidden - 1)
        *hidden, last = weights.split([*sizes, len(weights) - sum(sizes)])
        return [*(part.view(self.width, -1) for part in hidden), last.view(-1, self.width)[: self.outputs]]

    def layers(self, x: Tensor, *matrices: Tensor) -> Tensor:
        for matrix in matrices[:-1]:
            x = self.activate(F.linear(x, matrix))
        return F.linear(x, matrices[-1])

    def __call__(self, x: Tensor, weights: Tensor) -> Tensor:
        return self.layers(x, *self.matrices(x.shape[-1], weights))
