"""The shapes that are timed, and the least work that each needs forward plus backward."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import torch
from torch import Tensor

import torchmatrix_ops as ops

from . import peers
from .requests import requests_ms

Function = Callable[..., Tensor]


@dataclass(frozen=True)
class Case:
    title: str
    inputs: list[Tensor]  # gradients are taken for those that require one
    ours: Function
    formula: Function  # the first peer, and in float64 the reference
    floor_bytes: int = 0
    floor_instructions: int = 0
    floor_requests: Callable[[], dict[str, float]] = dict  # measured times, in ms, that add up to a floor
    more_peers: dict[str, Callable[[], Function]] = field(default_factory=dict)

    def peers(self) -> dict[str, Callable[[], Function]]:
        return {"torch": lambda: self.formula, "torch.compile": compiled(self.formula), **self.more_peers}


def compiled(function: Function) -> Callable[[], Function]:
    return lambda: torch.compile(function, fullgraph=True, dynamic=False)


def normal(*shape: int, dtype: torch.dtype = torch.float32, scale: float = 1.0) -> Tensor:
    return (torch.randn(shape, device="cuda") * scale).to(dtype).requires_grad_()


def size_of(tensor: Tensor) -> int:
    return tensor.numel() * tensor.element_size()


def adder(channels: int, side: int) -> Case:
    x, weight = normal(256, channels, side, side), normal(channels, channels, 3, 3)
    return Case(
        f"adder_conv2d, fp32 256x{channels}x{side}x{side}",
        [x, weight],
        partial(ops.adder_conv2d, padding=1),
        peers.shifted_adder,
        # Two a term for the output, two for the input's gradient, one for the filters'.
        floor_instructions=5 * 256 * side * side * weight.numel(),
    )


def affine_sample(batch: int, channels: int, side: int) -> Case:
    x = normal(batch, channels, side, side)
    theta = (torch.eye(2, 3, device="cuda") + normal(batch, 2, 3, scale=0.1)).detach().requires_grad_()
    return Case(
        f"affine_sample, fp32 {batch}x{channels}x{side}x{side}",
        [x, theta],
        partial(ops.affine_sample, size=x.shape, align_corners=True),
        peers.affine_sample,
        floor_bytes=5 * size_of(x),
        more_peers={"torch.compile, broadcast grid": compiled(peers.affine_sample_without_matmul)},
    )


def cross_entropy(dtype: torch.dtype, batch: int, classes: int, *image: int) -> Case:
    logits = normal(batch, classes, *image, dtype=dtype)
    target = torch.randint(classes, (batch, *image), device="cuda")
    target[torch.rand(target.shape, device="cuda") < 0.05] = -100
    return Case(
        f"cross_entropy, {'fp32' if image else 'bf16'} {'x'.join(map(str, logits.shape))}",
        [logits, target],
        partial(ops.cross_entropy, label_smoothing=0.1),
        peers.cross_entropy,
        floor_bytes=3 * size_of(logits) + 2 * size_of(target),
        more_peers={} if image else {"Liger Kernel": peers.liger_cross_entropy},  # it takes only [N, C]
    )


def taylor_softmax() -> Case:
    x = normal(8192, 4096)
    return Case("taylor_softmax, fp32 8192x4096", [x], ops.taylor_softmax, peers.taylor_softmax, 5 * size_of(x))


def hash_grid(dtype: torch.dtype) -> Case:
    layout = ops.HashGridLayout(desired_resolution=2048)
    points, table = torch.rand(2**20, 3, device="cuda") * 2 - 1, normal(layout.offsets[-1], 2, dtype=dtype)
    return Case(
        f"hash_grid, fp{8 * table.element_size()} table, 2^20 points",
        [points, table],
        partial(ops.hash_grid, layout=layout),
        peers.HashGrid(layout),
        floor_bytes=2 * (size_of(points) + size_of(table) + 2**20 * 32 * table.element_size()),
        floor_requests=partial(requests_ms, layout, len(points), table.element_size()),
    )


def mlp() -> Case:
    x, weights = normal(2**20, 32, dtype=torch.float16), normal(7168, dtype=torch.float16, scale=0.125)
    return Case(
        "fused_mlp, fp16 2^20 x 32-64-64-16",
        [x, weights],
        partial(ops.fused_mlp, output_dim=16),
        peers.Mlp(16),
        floor_bytes=4 * size_of(x),  # the input twice and its gradient; the output and its gradient, at half the size
    )


CASES: dict[str, Callable[[], Case]] = {
    "adder_conv2d_c16": partial(adder, 16, 32),
    "adder_conv2d_c64": partial(adder, 64, 8),
    "affine_sample_c3": partial(affine_sample, 64, 3, 224),
    "affine_sample_c64": partial(affine_sample, 32, 64, 128),
    "cross_entropy_bf16": partial(cross_entropy, torch.bfloat16, 8192, 32000),
    "cross_entropy_segmentation": partial(cross_entropy, torch.float32, 16, 19, 512, 512),
    "taylor_softmax": taylor_softmax,
    "hash_grid_fp16": partial(hash_grid, torch.float16),
    "hash_grid_fp32": partial(hash_grid, torch.float32),
    "fused_mlp": mlp,
}
