"""Joins a compiled operator and its `_backward` twin into one differentiable function, on any supported torch."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import torch

from . import _library  # noqa: F401  (defines the operators)

Operator = Callable[..., Any]

# From torch 2.4 the dispatcher itself can be taught derivatives and shapes, which torch.compile needs.
_HAS_REGISTRY = hasattr(getattr(torch, "library", None), "register_autograd")


def differentiable(name: str, shapes: Operator, *, leading: int = 1) -> Operator:
    """Return the operator `name`, with its gradient.

    The twin takes the gradient of the first output, the operator's arguments, then its other outputs. It returns the
    gradients of the `leading` arguments; if there are several, it is told at the end which of them are needed.
    `shapes` makes the operator's results, empty, for tracing.
    """

    def refuse(ctx: Any, *grads: torch.Tensor) -> None:
        raise NotImplementedError(
            f"torchmatrix_ops has no second derivative for {name} on CUDA. Detach the first gradient, or write this "
            "step with torch's own operators."
        )

    def backward_shapes(grad: torch.Tensor, *values: Any) -> Any:
        if leading == 1:
            return values[0].new_empty(values[0].shape)
        return tuple(value.new_empty(value.shape if need else 0) for value, need in zip(values, values[-leading:]))

    twin = _attach(f"{name}_backward", backward_shapes, lambda ctx, inputs, output: None, refuse)

    def save(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        extras = output[1:] if isinstance(output, tuple) else ()
        ctx.mark_non_differentiable(*extras)
        ctx.set_materialize_grads(False)  # or each extra output gets a gradient of zeros
        values = [*inputs, *extras]
        ctx.save_for_backward(*(value if isinstance(value, torch.Tensor) else None for value in values))
        ctx.constants = [None if isinstance(value, torch.Tensor) else value for value in values]
        ctx.arity = len(inputs)

    def backward(ctx: Any, grad: torch.Tensor | None, *unused: None) -> tuple[torch.Tensor | None, ...]:
        grads: list[torch.Tensor | None] = []
        if grad is not None:
            values = [other if tensor is None else tensor for tensor, other in zip(ctx.saved_tensors, ctx.constants)]
            if leading > 1:
                needed = ctx.needs_input_grad[:leading]
                grads = [result if need else None for result, need in zip(twin(grad, *values, *needed), needed)]
            else:
                grads = [twin(grad, *values)]
        return (*grads, *[None] * (ctx.arity - len(grads)))

    return _attach(name, shapes, save, backward)


def _attach(name: str, shapes: Operator, save: Operator, backward: Operator) -> Operator:
    operator = getattr(torch.ops.torchmatrix_ops, name)
    if _HAS_REGISTRY:
        torch.library.register_fake(f"torchmatrix_ops::{name}", shapes)
        torch.library.register_autograd(f"torchmatrix_ops::{name}", backward, setup_context=save)
        return operator.default  # type: ignore[no-any-return]

    def forward(ctx: Any, *inputs: Any) -> Any:
        output = operator(*inputs)
        save(ctx, inputs, output)
        return output

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type(name, (torch.autograd.Function,), methods).apply  # type: ignore[attr-defined, no-any-return]
