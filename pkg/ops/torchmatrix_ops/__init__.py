"""Fused CUDA operators for PyTorch, each as a function and a module. CPU tensors take a plain PyTorch reference."""

from ._adder import AdderConv2d, adder_conv2d
from ._cross_entropy import CrossEntropyLoss, TaylorCrossEntropyLoss, cross_entropy, taylor_cross_entropy
from ._hash_grid import HashGrid, hash_grid
from ._hash_grid_layout import HashGridLayout
from ._mlp import FusedMLP, fused_mlp
from ._sampler import AffineGrid, AffineSample, GridSample, affine_grid, affine_sample, grid_sample
from ._taylor_softmax import TaylorSoftmax, taylor_softmax
from ._version import VERSION as __version__

__all__ = [
    "AdderConv2d",
    "AffineGrid",
    "AffineSample",
    "CrossEntropyLoss",
    "FusedMLP",
    "GridSample",
    "HashGrid",
    "HashGridLayout",
    "TaylorCrossEntropyLoss",
    "TaylorSoftmax",
    "__version__",
    "adder_conv2d",
    "affine_grid",
    "affine_sample",
    "cross_entropy",
    "fused_mlp",
    "grid_sample",
    "hash_grid",
    "taylor_cross_entropy",
    "taylor_softmax",
]
