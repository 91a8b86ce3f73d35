"""What the operators are compared with: the best plain PyTorch that we know for each, and Liger Kernel."""

from __future__ import annotations

import importlib.util
import itertools
import subprocess
import sys
import tempfile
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


def taylor_softmax(x: Tensor) -> Tensor:
    series = 1 + x + x * x / 2
    return series / series.sum(-1, keepdim=True)


class HashGrid:
    """All levels and corners at once, as one gather."""

    def __init__(self, layout: ops.HashGridLayout) -> None:
        self.scales, self.sizes, self.hashed, self.multipliers = (
            torch.tensor(column, device="cuda")[:, None] for column in zip(*layout._levels, strict=True)
        )
        self.offsets = torch.tensor(layout.offsets[:-1], device="cuda")[:, None]
        self.upper = torch.tensor(list(itertools.product([False, True], repeat=3)), device="cuda")

    def __call__(self, points: Tensor, table: Tensor) -> Tensor:
        place = ((points[:, None] + 1) / 2 * self.scales + 0.5)[:, :, None]  # [points, levels, 1, axes]
        x, y, z = ((place.long() + self.upper) * self.multipliers).unbind(-1)
        rows = self.offsets + (torch.where(self.hashed, x ^ y ^ z, x + y + z) & 0xFFFFFFFF) % self.sizes
        a, b, c = torch.where(self.upper, place.frac(), 1 - place.frac()).unbind(-1)
        wide = table.to(torch.promote_types(table.dtype, torch.float32))
        values = wide.index_select(0, rows.flatten()).view(*rows.shape, -1)
        return ((a * b * c)[..., None] * values).sum(2).flatten(1).to(table.dtype)


def mlp(x: Tensor, weights: Tensor) -> Tensor:
    first, second, last = weights.split([64 * 32, 64 * 64, 16 * 64])
    return F.linear(F.linear(F.linear(x, first.view(64, 32)).relu(), second.view(64, 64)).relu(), last.view(16, 64))
