"""Audited, tested wheels of PyTorch CUDA extensions. The command line and `torchmatrix.sessions` are public."""

__version__ = "0.2.0"
