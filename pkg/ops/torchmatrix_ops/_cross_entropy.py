"""Cross entropy with label smoothing, and its Taylor form."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from . import _taylor_softmax
from ._arguments import check_choice, check_floats, check_shape, check_tensor
from ._library import runs_kernel
from ._lines import axis_is_innermost, empty_lines
from ._operators import operator
from ._precision import autocast_dtype, widened

_REDUCTIONS = ("none", "mean", "sum")  # in the library's order


def _shapes(
    input: Tensor, target: Tensor, innermost: bool, ignore_index: int, reduction: int, *rest: Any
) -> tuple[Tensor, Tensor]:
    normalisers = input.new_empty(2 * target.numel() + (1 if reduction else 0), dtype=torch.float32)
    return input.new_empty(() if reduction else target.shape, dtype=rest[-1]), normalisers


_kernel = operator(
    "cross_entropy", _shapes, gradients=lambda input, _, innermost, *rest: empty_lines(input, 1, innermost)
)


def _reference(
    input: Tensor, target: Tensor, ignore_index: int, reduction: str, order: int, confidence: float, smoothing: float
) -> Tensor:
    counts = target != ignore_index
    # An ignored position has no gradient even if its logits are NaN.
    input = input.masked_fill(~counts[:, None], 0)
    if order:
        log_p = _taylor_softmax.reference(input, 1, order, log=True)
    else:  # not log_softmax: its CPU backward adds in sequence, and is off by 1e-4 at a few thousand classes
        shifted = input - input.detach().amax(1, keepdim=True)
        log_p = shifted - shifted.exp().sum(1, keepdim=True).log()
    # nll_loss raises for a label that is not a class, and names it.
    rows = log_p.movedim(1, -1).reshape(-1, input.shape[1])
    picked = torch.nn.functional.nll_loss(rows, target.reshape(-1), ignore_index=ignore_index, reduction="none")
    loss = confidence * picked.view(target.shape)
    if smoothing:
        loss = loss - smoothing * log_p.mean(1).masked_fill(~counts, 0)
    if reduction == "none":
        return loss
    return loss.sum() / counts.sum() if reduction == "mean" else loss.sum()


def _loss(
    input: Tensor, target: Tensor, ignore_index: int, reduction: str, order: int, smoothing: float, convention: str
) -> Tensor:
    check_floats("input", input)
    check_tensor("target", target, input)
    check_choice("reduction", reduction, _REDUCTIONS)
    if target.dtype != torch.int64:
        raise TypeError(f"target must hold class indices as int64, not {target.dtype}; convert labels with .long()")
    shape = tuple(input.shape)
    axis = 1 if len(shape) > 1 else 0
    if not shape or shape[axis] == 0:
        raise ValueError(f"input must have shape [C] or [N, C, ...] with C > 0, not {list(shape)}")
    check_shape("target", target, *shape[:axis], *shape[axis + 1 :])

    confidence = 1.0 - smoothing - (smoothing / shape[axis] if convention == "pytorch-loss" else 0.0)
    # Under autocast the loss is float32, as torch's is, but no float32 copy of the logits is made for it.
    dtype = input.dtype if autocast_dtype(input) is None else torch.float32
    if runs_kernel(input):
        innermost, how = axis == 1 and axis_is_innermost(input, 1), _REDUCTIONS.index(reduction)
        output: Tensor = _kernel(input, target, innermost, ignore_index, how, order, confidence, smoothing, dtype)[0]
        return output
    batch, labels = (input, target) if axis else (input[None], target[None])
    loss = _reference(widened(batch), labels, ignore_index, reduction, order, confidence, smoothing)
    return (loss.view(target.shape) if reduction == "none" else loss).to(dtype)


def _check_smoothing(label_smoothing: float, convention: str) -> None:
    check_choice("convention", convention, ("torch", "pytorch-loss"))
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing must be from 0 to 1, not {label_smoothing}")


def cross_entropy(
    input: Tensor,
    target: Tensor,
    *,
    label_smoothing: float = 0.0,
    ignore_index: int = -100,
    reduction: str = "mean",
    convention: str = "torch",
) -> Tensor:
    """`torch.nn.functional.cross_entropy` for logits [N, C, ...] and int64 labels [N, ...], with no copy of the logits.

    With `convention="pytorch-loss"` the label's target is 1 - label_smoothing, without its share of the smoothing.
    A label that is neither a class nor `ignore_index` raises on the CPU, and gives NaN on a GPU.
    """
    _check_smoothing(label_smoothing, convention)
    return _loss(input, target, ignore_index, reduction, 0, float(label_smoothing), convention)


def taylor_cross_entropy(
    input: Tensor, target: Tensor, *, order: int = 2, ignore_index: int = -100, reduction: str = "mean"
) -> Tensor:
    """The negative log-likelihood under `taylor_softmax(input, 1, order)`. Shapes and labels as in `cross_entropy`."""
    _taylor_softmax.check_order(order)
    return _loss(input, target, ignore_index, reduction, order, 0.0, "torch")


class _Loss(torch.nn.Module):
    def __init__(self, ignore_index: int, reduction: str) -> None:
        super().__init__()
        check_choice("reduction", reduction, _REDUCTIONS)
        self.ignore_index, self.reduction = ignore_index, reduction


class CrossEntropyLoss(_Loss):
    """`cross_entropy` as a module."""

    def __init__(
        self,
        *,
        label_smoothing: float = 0.0,
        ignore_index: int = -100,
        reduction: str = "mean",
        convention: str = "torch",
    ) -> None:
        super().__init__(ignore_index, reduction)
        _check_smoothing(label_smoothing, convention)
        self.label_smoothing, self.convention = label_smoothing, convention

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return cross_entropy(
            input,
            target,
            label_smoothing=self.label_smoothing,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            convention=self.convention,
        )


class TaylorCrossEntropyLoss(_Loss):
    """`taylor_cross_entropy` as a module."""

    def __init__(self, *, order: int = 2, ignore_index: int = -100, reduction: str = "mean") -> None:
        super().__init__(ignore_index, reduction)
        _taylor_softmax.check_order(order)
        self.order = order

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return taylor_cross_entropy(
            input, target, order=self.order, ignore_index=self.ignore_index, reduction=self.reduction
        )
