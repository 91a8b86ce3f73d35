"""Fused CUDA operators for PyTorch, each as a function and a module. CPU tensors take a plain PyTorch reference."""

from ._cross_entropy import CrossEntropyLoss, TaylorCrossEntropyLoss, cross_entropy, taylor_cross_entropy
from ._taylor_softmax import TaylorSoftmax, taylor_softmax
from ._version import VERSION as __version__

__all__ = [
    "CrossEntropyLoss",
    "TaylorCrossEntropyLoss",
    "TaylorSoftmax",
    "__version__",
    "cross_entropy",
    "taylor_cross_entropy",
    "taylor_softmax",
]
