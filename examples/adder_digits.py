"""Trains an adder network on scikit-learn's digits, once with the kernels and once with AdderNet's own formulation.

Needs scikit-learn. Exits with 1 unless the kernels reach 95% on held-out digits and are level with the reference.
"""

from __future__ import annotations

import argparse
import sys
from typing import Any

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

import torchmatrix_ops as ops


class UnfoldedAdder(torch.autograd.Function):
    """The paper's equations on every difference at once: windows [N, 1, taps, pixels] and filters [K, taps, 1]."""

    @staticmethod
    def forward(ctx: Any, windows: Tensor, filters: Tensor) -> Tensor:
        ctx.save_for_backward(windows - filters)
        return -(windows - filters).abs().sum(2)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        (difference,), grad = ctx.saved_tensors, grad[:, :, None]
        raw = (grad * difference).sum((0, 3))[..., None]
        grad_windows = -(grad * difference.clamp(-1, 1)).sum(1, keepdim=True)
        return grad_windows, raw * (0.2 * raw.numel() ** 0.5 / raw.norm().clamp(min=1e-12))


class ReferenceAdderConv2d(ops.AdderConv2d):
    def forward(self, input: Tensor) -> Tensor:
        windows = nn.functional.unfold(input, self.adder.shape[2], padding=self.padding, stride=self.stride)
        output = UnfoldedAdder.apply(windows[:, None], self.adder.flatten(1)[..., None])
        return output.unflatten(2, (input.shape[2] // self.stride, input.shape[3] // self.stride))


def network(adder: type[ops.AdderConv2d]) -> nn.Module:
    # As in the paper, the first and last layers multiply, and every adder layer is normalised.
    layers: list[nn.Module] = []
    for convolution, channels in (
        (nn.Conv2d(1, 16, 3, 1, 1), 16),
        (adder(16, 32, 3, 2, 1), 32),
        (adder(32, 32, 3, 1, 1), 32),
    ):
        layers += [convolution, nn.BatchNorm2d(channels), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10))


def held_out_accuracy(adder: type[ops.AdderConv2d], seed: int, epochs: int, device: str) -> float:
    digits = load_digits()
    images = torch.tensor(digits.images / 16, dtype=torch.float32, device=device)[:, None]
    labels = torch.tensor(digits.target, device=device)
    torch.manual_seed(seed)
    train, test = torch.randperm(len(labels)).split(1344)
    model = network(adder).to(device)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9, weight_decay=5e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
    for _ in range(epochs):
        for batch in train[torch.randperm(len(train))].to(device).split(64):
            optimiser.zero_grad()
            ops.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimiser.step()
        schedule.step()
    with torch.no_grad():
        return (model.eval()(images[test]).argmax(1) == labels[test]).float().mean().item()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--device", default="cuda")
    arguments = parser.parse_args()
    means = []
    for name, adder in ("torchmatrix_ops", ops.AdderConv2d), ("reference", ReferenceAdderConv2d):
        runs = [held_out_accuracy(adder, seed, arguments.epochs, arguments.device) for seed in range(arguments.seeds)]
        means.append(sum(runs) / len(runs))
        print(f"{name}: {means[-1]:.1%} of held-out digits ({', '.join(f'{run:.1%}' for run in runs)})")
    return 0 if means[0] > 0.95 and means[0] > means[1] - 0.01 else 1


if __name__ == "__main__":
    sys.exit(main())
