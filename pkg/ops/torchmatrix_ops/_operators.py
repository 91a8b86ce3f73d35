"""Finds the compiled operators, which have their gradients already, and tells torch.compile their shapes."""

from __future__ import annotations

from typing import Any, Callable

import torch
from torch import Tensor

from . import _library  # noqa: F401  (defines the operators)

Operator = Callable[..., Any]

_TAKES_SHAPES = hasattr(getattr(torch, "library", None), "register_fake")  # torch 2.4


def operator(name: str, shapes: Operator, *, gradients: int | Operator = 1) -> Operator:
    """Return the operator `name`. `shapes` makes its results, empty, for tracing.

    `gradients` does the same for its backward, or says how many of the first arguments have a contiguous gradient.
    """

    def gradient_shapes(grad: Tensor, *values: Any) -> Any:
        if callable(gradients):
            return gradients(*values)
        if gradients == 1:
            return values[0].new_empty(values[0].shape)
        # One that is not needed has no elements. For an absent argument, it has the type of the one before.
        given = [values[index - 1] if value is None else value for index, value in enumerate(values[:gradients])]
        return tuple(value.new_empty(value.shape if need else 0) for value, need in zip(given, values[-gradients:]))

    packet = getattr(torch.ops.torchmatrix_ops, name)
    if not _TAKES_SHAPES:
        return packet  # type: ignore[no-any-return]
    torch.library.register_fake(f"torchmatrix_ops::{name}", shapes)
    torch.library.register_fake(f"torchmatrix_ops::{name}_backward", gradient_shapes)
    return packet.default  # type: ignore[no-any-return]
