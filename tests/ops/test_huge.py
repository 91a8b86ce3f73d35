"""Past 2^31 elements: a small block at the end of a batch that has no other gradient must come out as it does alone."""

import pytest
import torch
from comparison import TOLERANCE, assert_close, grad_for, random, run

import torchmatrix_ops as ops

pytestmark = [pytest.mark.gpu, pytest.mark.huge]

LAYOUT = ops.HashGridLayout(2, 16, per_level_scale=1.3, log2_hashmap_size=16)


def half(*shape, scale=1.0):
    return random(*shape, device="cuda", dtype=torch.float16, scale=scale)


def labels(*shape):
    return torch.randint(19, shape, device="cuda")


def unreduced(logits, target):
    return ops.cross_entropy(logits, target, reduction="none")


# Name: the function, a block of each batched argument, and the parameters.
CALLS = {
    "adder_conv2d": lambda: (ops.adder_conv2d, [half(3, 4, 99, 101)], [random(4, 4, 2, 2, device="cuda")]),
    "adder_3x3": lambda: (ops.adder_conv2d, [half(3, 9, 99, 101)], [random(4, 9, 3, 3, device="cuda")]),
    "affine_grid": lambda: (ops.AffineGrid((99, 101)), [half(3, 2, 3)], []),
    "grid_sample": lambda: (ops.grid_sample, [half(3, 9, 99, 101), half(3, 50, 50, 2)], []),
    "few_samples": lambda: (ops.grid_sample, [half(3, 9, 96, 101), half(3, 9, 9, 2)], []),
    "affine_sample": lambda: (ops.AffineSample((99, 101)), [half(3, 9, 99, 101), half(3, 2, 3)], []),
    "cross_entropy": lambda: (unreduced, [half(3, 50257), labels(3)], []),
    "segmentation": lambda: (unreduced, [half(3, 19, 99, 101), labels(3, 99, 101)], []),
    "taylor_softmax": lambda: (ops.taylor_softmax, [half(3, 4099)], []),
    "hash_grid": lambda: (
        lambda points, table: ops.hash_grid(points, table, LAYOUT).half(),
        [half(999, 2, scale=0.4).float()],
        [random(LAYOUT.offsets[-1], 2, device="cuda")],
    ),
    "fused_mlp": lambda: (
        lambda x, weights: ops.fused_mlp(x, weights, 32, 16, 1),
        [half(999, 32)],
        [random(1024, device="cuda", scale=0.2)],
    ),
    "wide_mlp": lambda: (
        lambda x, weights: ops.fused_mlp(x, weights, 4, 256, 1),
        # cuBLAS adds in another order for another batch, so these numbers are exact in any.
        [half(999, 255).round()],
        [random(256 * (255 + 16), device="cuda").round() / 8],
    ),
}


@pytest.mark.parametrize("name", list(CALLS))
def test_more_than_2_to_the_31_elements(name):
    function, blocks, parameters = CALLS[name]()
    expected = run(function, blocks + parameters)
    grad = grad_for(expected[0]).cuda().half()
    copies = 2**31 // max(blocks[0].numel(), grad.numel()) + 2
    batches = [block.roll(1, 0).repeat(copies, *[1] * (block.dim() - 1)) for block in blocks]
    grads = grad.new_zeros(copies * len(grad), *grad.shape[1:])
    for whole, block in zip((*batches, grads), (*blocks, grad)):
        whole[-len(block) :] = block
    actual = run(function, batches + parameters, grads)
    for whole, alone in zip(actual, expected):
        assert_close(whole[-len(alone) :], alone, 2 * TOLERANCE[alone.dtype])  # each side has its own rounding
    del actual, batches, grads
    torch.cuda.empty_cache()
