"""Soft thresholding, as an example of an operator on torch's stable ABI."""

from pathlib import Path

import torch

torch.ops.load_library(str(next(Path(__file__).parent.glob("_C.*so"))))


def shrink(x: torch.Tensor, by: float) -> torch.Tensor:
    """Move each element towards zero by `by`, and no further than zero. It has no gradient."""
    return torch.ops.shrink.shrink(x, by)
