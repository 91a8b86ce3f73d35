"""The multiresolution hash encoding of Instant NGP, with torch-ngp's table."""

from __future__ import annotations

import itertools
from typing import Any

import torch
from torch import Tensor

from ._arguments import check_choice, check_floats, check_integer, check_shape
from ._hash_grid_layout import HashGridLayout
from ._library import runs_kernel
from ._operators import operator
from ._precision import autocast_dtype, widened

_INTERPOLATIONS = ("linear", "smoothstep")


def _shapes(points: Tensor, table: Tensor, scales: list[float], *rest: Any) -> Tensor:
    return table.new_empty((*points.shape[:-1], len(scales) * table.shape[1]), dtype=rest[-1])


_kernel = operator("hash_grid", _shapes, gradients=2)


def _reference(points: Tensor, table: Tensor, layout: HashGridLayout, bound: float, smooth: bool) -> Tensor:
    inside = (points.abs() <= bound).all(1, keepdim=True)
    unit = (points.masked_fill(~inside, 0) + bound) * (0.5 / bound)
    upper = torch.tensor(list(itertools.product([False, True], repeat=layout.input_dim)), device=points.device)
    features = []
    for level, offset in zip(layout._levels, layout.offsets):
        # Rounded once, as by the kernels' fused multiply-add.
        place = (unit.double() * level.scale + layout._shift).to(points.dtype)[:, None]
        share = place - place.detach().floor()
        if smooth:
            share = share * share * (3 - 2 * share)
        terms = (place.detach().floor().long() + upper) * torch.tensor(level.multipliers, device=points.device)
        key = terms[..., 0]
        for axis in range(1, layout.input_dim):
            key = key ^ terms[..., axis] if level.hashed else key + terms[..., axis]
        weights = torch.where(upper, share, 1 - share).prod(-1, keepdim=True)
        features.append((weights * table[offset + (key & 0xFFFFFFFF) % level.size]).sum(1))
    return torch.cat(features, 1).masked_fill(~inside, 0)


def hash_grid(
    input: Tensor, table: Tensor, layout: HashGridLayout, *, bound: float = 1.0, interpolation: str = "linear"
) -> Tensor:
    """Encodes points [..., D] within [-bound, bound] as [..., levels * F], from a `table` [layout.offsets[-1], F].

    A point outside, or NaN, gives zeros. The result has the table's type, or autocast's; the table is not copied
    for that, and its gradient is summed in float32.
    """
    check_floats("input", input)
    check_floats("table", table, input)
    check_choice("interpolation", interpolation, _INTERPOLATIONS)
    if not isinstance(layout, HashGridLayout):
        raise TypeError(f"layout must be a HashGridLayout, not {type(layout).__name__}")
    check_shape("input", input, *input.shape[:-1], layout.input_dim)
    check_shape("table", table, layout.offsets[-1], "F")
    check_integer("the number of features", table.shape[1], 1)
    if not 0 < bound < 1e30:
        raise ValueError(f"bound must be positive and finite, not {bound}")

    points = widened(input)
    dtype = autocast_dtype(table) or table.dtype
    smooth = interpolation == "smoothstep"
    if not runs_kernel(table):
        rows = _reference(points.reshape(-1, layout.input_dim), widened(table), layout, bound, smooth).to(dtype)
        return rows.view(*input.shape[:-1], rows.shape[1])
    output: Tensor = _kernel(points, table, layout._scales, layout._numbers, float(bound), layout._shift, smooth, dtype)
    return output


class HashGrid(torch.nn.Module):
    """`hash_grid` as a module, with the arguments and the checkpoints of torch-ngp's `GridEncoder`."""

    offsets: Tensor

    def __init__(
        self,
        input_dim: int = 3,
        num_levels: int = 16,
        level_dim: int = 2,
        per_level_scale: float = 2.0,
        base_resolution: int = 16,
        log2_hashmap_size: int = 19,
        desired_resolution: int | None = None,
        gridtype: str = "hash",
        align_corners: bool = False,
        interpolation: str = "linear",
    ) -> None:
        super().__init__()
        check_integer("level_dim", level_dim, 1)
        check_choice("interpolation", interpolation, _INTERPOLATIONS)
        self.layout = HashGridLayout(
            input_dim,
            num_levels,
            per_level_scale=per_level_scale,
            base_resolution=base_resolution,
            log2_hashmap_size=log2_hashmap_size,
            desired_resolution=desired_resolution,
            gridtype=gridtype,
            align_corners=align_corners,
        )
        self.interpolation = interpolation
        self.output_dim = num_levels * level_dim
        self.embeddings = torch.nn.Parameter(torch.empty(self.layout.offsets[-1], level_dim))
        # Only for checkpoints: reading it would make every call wait for the GPU.
        self.register_buffer("offsets", torch.empty(num_levels + 1, dtype=torch.int32))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        torch.nn.init.uniform_(self.embeddings, -1e-4, 1e-4)
        self.offsets.copy_(torch.tensor(self.layout.offsets))

    def forward(self, input: Tensor, bound: float = 1.0) -> Tensor:
        return hash_grid(input, self.embeddings, self.layout, bound=bound, interpolation=self.interpolation)

    def extra_repr(self) -> str:
        rows, features = self.embeddings.shape
        return f"{self.layout.input_dim}, {self.layout.num_levels}, {features}, rows={rows}"

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        saved = state_dict.get(prefix + "offsets")
        if saved is not None and tuple(saved.tolist()) != self.layout.offsets:
            errors = rest[-1]
            errors.append(
                f"{prefix}offsets is {saved.tolist()} in the checkpoint, but {list(self.layout.offsets)} here. "
                "Give HashGrid the arguments that the checkpoint was trained with."
            )
            return
        super()._load_from_state_dict(state_dict, prefix, *rest)  # type: ignore[no-untyped-call]
