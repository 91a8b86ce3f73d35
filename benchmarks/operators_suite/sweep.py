"""Each operator against plain PyTorch by the wall clock: on random cases, and on the host alone."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from random import Random

import torch
import torch.nn.functional as F
from torch import Tensor

import torchmatrix_ops as ops

from .cases import Function
from .clocks import Work, device_ms, wall_ms
from .workloads import ALWAYS, GENERATORS, Workload, with_gradients

NATIVE = "torch's grid_sample"


@dataclass(frozen=True)
class Outcome:
    title: str
    ours_ms: float
    plain_ms: float
    ours_device_ms: float
    plain_device_ms: float

    @property
    def ratio(self) -> float:
        return self.ours_ms / self.plain_ms

    @property
    def loses(self) -> bool:
        return self.ours_ms - self.plain_ms > max(0.05 * self.plain_ms, 0.02)


@dataclass(frozen=True)
class Sweep:
    operator: str
    outcomes: list[Outcome]

    @property
    def worst(self) -> Outcome:
        return max(self.outcomes, key=lambda outcome: outcome.ratio)

    @property
    def geometric_mean(self) -> float:
        return statistics.geometric_mean(outcome.ratio for outcome in self.outcomes)


def work_of(function: Function, inputs: list[Tensor]) -> Work:
    """One step of training, or of inference if nothing has a gradient."""
    wanted = [tensor for tensor in inputs if tensor.requires_grad]
    if not wanted:
        return partial(function, *inputs)
    grad = torch.randn_like(function(*inputs))
    return lambda: torch.autograd.grad(function(*inputs), wanted, grad)


def compare(workload: Workload) -> Outcome:
    works = [work_of(workload.ours, workload.inputs), work_of(workload.plain, workload.for_plain(workload.inputs))]
    ours, plain = wall_ms(works, 5)
    if ours > 0.8 * plain:  # too close for so few rounds
        ours, plain = wall_ms(works, 41)
    return Outcome(workload.title, ours, plain, *(device_ms(work, 3) for work in works))


def workloads(operator: str, count: int, seed: int) -> Iterator[Workload]:
    torch.manual_seed(seed)
    for make in ALWAYS.get(operator, []):
        yield with_gradients(make(), None)
    for index in range(count):
        yield GENERATORS[operator](Random(f"{operator} {seed} {index}"))


def sweep(operator: str, count: int, seed: int) -> Sweep:
    return Sweep(operator, [compare(workload) for workload in workloads(operator, count, seed)])


def host_times() -> dict[str, tuple[float, float]]:
    """Forward, and with the backward, in ms, on inputs so small that the GPU always waits for the host."""

    def floats(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.rand(shape, device="cuda", dtype=dtype, requires_grad=True)

    image, grid, theta, x = floats(2, 3, 8, 8), floats(2, 8, 8, 2), floats(2, 2, 3), floats(8, 10)
    labels, layout = torch.arange(8, device="cuda"), ops.HashGridLayout(log2_hashmap_size=10, desired_resolution=512)
    calls: dict[str, tuple[Function, list[Tensor]]] = {
        NATIVE: (partial(F.grid_sample, align_corners=False), [image, grid]),
        "adder_conv2d": (partial(ops.adder_conv2d, padding=1), [image, floats(4, 3, 3, 3)]),
        "affine_grid": (partial(ops.affine_grid, size=(8, 8)), [theta]),
        "grid_sample": (ops.grid_sample, [image, grid]),
        "affine_sample": (partial(ops.affine_sample, size=(8, 8)), [image, theta]),
        "cross_entropy": (ops.cross_entropy, [x, labels]),
        "taylor_cross_entropy": (ops.taylor_cross_entropy, [x, labels]),
        "taylor_softmax": (ops.taylor_softmax, [x]),
        "hash_grid": (partial(ops.hash_grid, layout=layout), [floats(8, 3).detach(), floats(layout.offsets[-1], 2)]),
        "fused_mlp": (
            partial(ops.fused_mlp, output_dim=16),
            [floats(*n, dtype=torch.half) for n in ((8, 32), (7168,))],
        ),
    }
    forward = wall_ms([partial(function, *inputs) for function, inputs in calls.values()], 41)
    both = wall_ms([work_of(*call) for call in calls.values()], 101)
    return dict(zip(calls, zip(forward, both, strict=True), strict=True))
