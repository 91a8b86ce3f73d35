"""One small call of every operator, for the claims that hold of them all."""

import torch
from comparison import random

import torchmatrix_ops as ops

LAYOUT = ops.HashGridLayout(3, 4, base_resolution=4, log2_hashmap_size=8)

# Name: the function, and the shape of each argument. "N" is the batch; a list is a tensor of labels.
CALLS = {
    "adder_conv2d": (lambda x, w, b: ops.adder_conv2d(x, w, b, 2, 1), ("N", 3, 7, 6), (5, 3, 3, 3), (5,)),
    "adder_3x3": (lambda x, w: ops.adder_conv2d(x, w, padding=1), ("N", 8, 5, 7), (3, 8, 3, 3)),
    "affine_grid": (lambda theta: ops.affine_grid(theta, (5, 7)), ("N", 2, 3)),
    "grid_sample": (ops.grid_sample, ("N", 3, 6, 5), ("N", 4, 7, 2)),
    "affine_sample": (lambda x, theta: ops.affine_sample(x, theta, x.shape), ("N", 3, 6, 5), ("N", 2, 3)),
    "cross_entropy": (lambda z, t: ops.cross_entropy(z, t, label_smoothing=0.1, reduction="sum"), ("N", 37), ["N"]),
    "segmentation": (lambda z, t: ops.cross_entropy(z, t, reduction="none"), ("N", 9, 4, 5), ["N", 4, 5]),
    "taylor_cross_entropy": (lambda z, t: ops.taylor_cross_entropy(z, t, reduction="none"), ("N", 37), ["N"]),
    "taylor_softmax": (lambda x: ops.taylor_softmax(x, 1), ("N", 21, 2, 3)),
    "hash_grid": (lambda points, table: ops.hash_grid(points, table, LAYOUT), ("N", 3), (LAYOUT.offsets[-1], 2)),
    "fused_mlp": (lambda x, w: ops.fused_mlp(x, w, 8, 16, 2), ("N", 16), (16 * (16 + 16 + 16),)),
    "wide_mlp": (lambda x, w: ops.fused_mlp(x, w, 3, 250, 2), ("N", 2, 21), (250 * (21 + 250 + 16),)),
}


def call_of(name, device, dtype=torch.float32, batch=6):
    function, *shapes = CALLS[name]
    inputs = []
    for shape in shapes:
        sizes = [batch if size == "N" else size for size in shape]
        if isinstance(shape, list):
            inputs.append(torch.randint(9, sizes).to(device))
        else:
            inputs.append(random(*sizes, device=device, dtype=dtype, scale=0.4))
    return function, inputs
