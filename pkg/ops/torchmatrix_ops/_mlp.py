"""An MLP without biases: one kernel in each direction if it is small, and cuBLAS layer by layer if not."""

from __future__ import annotations

from typing import Any, Callable

import torch
from torch import Tensor

from ._arguments import check_choice, check_floats, check_integer, check_shape
from ._library import runs_kernel
from ._mlp_paths import runs_in_layers
from ._operators import operator
from ._precision import autocast_dtype, widened

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {  # in the library's order
    "none": lambda a: a,
    "relu": torch.relu,
    "exponential": torch.exp,
    "sigmoid": torch.sigmoid,
    "squareplus": lambda a: (a + (a * a + 0.04).sqrt()) / 2,
    "softplus": lambda a: torch.nn.functional.softplus(a, beta=10),
}
_NAMES = tuple(_ACTIVATIONS)


def _shapes(input: Tensor, weights: Tensor, outputs: int, *rest: Any) -> Tensor:
    return input.new_empty((*input.shape[:-1], outputs))


def _layered_shapes(
    input: Tensor, weights: Tensor, outputs: int, width: int, hidden: int, activation: int, keeps: bool
) -> tuple[Tensor, Tensor]:
    """The output, and the activations as the library pads them."""
    unit = 16 // input.element_size()
    kept = input.numel() // input.shape[-1] * hidden * ((width + unit - 1) // unit * unit)
    return _shapes(input, weights, outputs), input.new_empty(kept if keeps else 0)


_fused = operator("fused_mlp", _shapes, gradients=2)
_layered = operator("layered_mlp", _layered_shapes, gradients=2)


def _checked_sizes(
    inputs: int, outputs: int, width: int, hidden: int, activation: str, convention: str
) -> tuple[int, int]:
    """Checks a network's description, and returns the first layer's number of inputs and the number of weights."""
    check_integer("input_dim", inputs, 1, 4096)
    check_integer("output_dim", outputs, 1, 4096)
    check_integer("hidden_dim", width, 1, 256)
    check_integer("num_layers", hidden, 1, 64)
    check_choice("activation", activation, _NAMES)
    check_choice("convention", convention, ("torch", "tiny-cuda-nn"))
    if convention == "tiny-cuda-nn":
        inputs = (inputs + 15) // 16 * 16
    return inputs, width * (inputs + (hidden - 1) * width + (outputs + 15) // 16 * 16)


def _reference(rows: Tensor, weights: Tensor, outputs: int, width: int, depth: int, activation: str) -> Tensor:
    shapes = [(width, rows.shape[1]), *[(width, width)] * (depth - 1), ((outputs + 15) // 16 * 16, width)]
    # The weights' gradient is summed in full precision, though their values are rounded.
    weights = widened(weights)
    weights = (weights + (weights.to(rows.dtype) - weights).detach()).to(widened(rows).dtype)
    *hidden, last = (part.view(shape) for part, shape in zip(torch.split(weights, [a * b for a, b in shapes]), shapes))
    for matrix in hidden:
        rows = _ACTIVATIONS[activation](widened((widened(rows) @ matrix.t()).to(rows.dtype))).to(rows.dtype)
    return (widened(rows) @ last[:outputs].t()).to(rows.dtype)


def fused_mlp(
    input: Tensor,
    weights: Tensor,
    output_dim: int,
    hidden_dim: int = 64,
    num_layers: int = 2,
    activation: str = "relu",
    *,
    convention: str = "torch",
) -> Tensor:
    """Takes `input` [..., I] through `num_layers` hidden layers and a linear one, to [..., output_dim].

    `weights` is flat: each layer's [outputs, inputs] matrix in turn, the last with its rows rounded up to a multiple
    of 16. It may be float32 beside a 16-bit input; the input's type, or autocast's, is the one computed in. With
    `convention="tiny-cuda-nn"` the input is first padded with ones to a multiple of 16.
    """
    check_floats("input", input)
    check_floats("weights", weights, input)
    shape = input.shape
    if not shape:
        check_shape("input", input, "I")
    given = shape[-1]
    inputs, count = _checked_sizes(given, output_dim, hidden_dim, num_layers, activation, convention)
    if weights.shape != (count,):  # quicker than the check
        check_shape("weights", weights, count)

    reduced = autocast_dtype(input)
    if reduced is not None:
        input = input.to(reduced)
    if inputs != given:
        input = torch.nn.functional.pad(input, [0, inputs - given], value=1.0)
    if not runs_kernel(input):
        rows = _reference(input.reshape(-1, inputs), weights, output_dim, hidden_dim, num_layers, activation)
        return rows.view(*input.shape[:-1], output_dim)
    network = output_dim, hidden_dim, num_layers, _NAMES.index(activation)
    keeps = torch.is_grad_enabled() and (input.requires_grad or weights.requires_grad)
    if runs_in_layers(input, output_dim, hidden_dim, num_layers, activation, keeps):
        results: tuple[Tensor, Tensor] = _layered(input, weights, *network, keeps)
        return results[0]
    output: Tensor = _fused(input, weights, *network)
    return output


class FusedMLP(torch.nn.Module):
    """`fused_mlp` as a module, with the arguments and the checkpoints of torch-ngp's `FFMLP`."""

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        hidden_dim: int = 64,
        num_layers: int = 2,
        activation: str = "relu",
        *,
        convention: str = "torch",
    ) -> None:
        super().__init__()
        _, count = _checked_sizes(input_dim, output_dim, hidden_dim, num_layers, activation, convention)
        self.input_dim, self.output_dim, self.hidden_dim, self.num_layers = (
            input_dim,
            output_dim,
            hidden_dim,
            num_layers,
        )
        self.activation, self.convention = activation, convention
        self.weights = torch.nn.Parameter(torch.empty(count))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        limit = (3 / self.hidden_dim) ** 0.5
        torch.nn.init.uniform_(self.weights, -limit, limit)

    def forward(self, input: Tensor) -> Tensor:
        check_floats("input", input)
        check_shape("input", input, *input.shape[:-1], self.input_dim)
        sizes = self.output_dim, self.hidden_dim, self.num_layers
        return fused_mlp(input, self.weights, *sizes, self.activation, convention=self.convention)

    def extra_repr(self) -> str:
        return f"{self.input_dim}, {self.output_dim}, {self.hidden_dim}, {self.num_layers}, {self.activation!r}"
