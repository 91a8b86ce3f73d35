"""Where each level of a hash grid lies in its table. Checkpoints depend on every detail here, roundings included."""

from __future__ import annotations

import math
import struct
from typing import NamedTuple

from ._arguments import check_choice, check_integer

_PRIMES = (1, 2654435761, 805459861, 3674653429, 2097192037)


class Level(NamedTuple):
    scale: float
    size: int
    hashed: bool  # whether a vertex's terms are mixed with xor, not added
    multipliers: tuple[int, ...]


def _float32(value: float) -> float:
    return float(struct.unpack("f", struct.pack("f", value))[0])


class HashGridLayout:
    """The levels of torch-ngp's grid encoder, from its arguments. `desired_resolution` overrides `per_level_scale`.

    `offsets` holds each level's first row in the table, then the number of rows.
    """

    def __init__(
        self,
        input_dim: int = 3,
        num_levels: int = 16,
        *,
        per_level_scale: float = 2.0,
        base_resolution: int = 16,
        log2_hashmap_size: int = 19,
        desired_resolution: int | None = None,
        gridtype: str = "hash",
        align_corners: bool = False,
    ) -> None:
        check_integer("input_dim", input_dim, 1, len(_PRIMES))
        check_integer("num_levels", num_levels, 1, 64)
        check_integer("base_resolution", base_resolution, 1)
        check_integer("log2_hashmap_size", log2_hashmap_size, 3, 30)
        check_choice("gridtype", gridtype, ("hash", "tiled"))
        if desired_resolution is not None:
            if num_levels == 1 or not desired_resolution >= base_resolution:
                raise ValueError("desired_resolution needs two levels or more, and cannot be below base_resolution")
            per_level_scale = 2 ** (math.log2(desired_resolution / base_resolution) / (num_levels - 1))
        if not per_level_scale >= 1:
            raise ValueError(f"per_level_scale must be at least 1, not {per_level_scale}")
        if math.log2(base_resolution) + (num_levels - 1) * math.log2(per_level_scale) > 30:
            raise ValueError("the finest resolution is above 2^30; use fewer levels, or set desired_resolution")

        self.input_dim, self.num_levels = input_dim, num_levels
        self._shift = 0.0 if align_corners else 0.5
        extra_vertex = 0 if align_corners else 1
        levels, offsets = [], [0]
        for index in range(num_levels):
            # torch-ngp sizes a level in float64 and indexes it in float32. Near an integer the two differ by one.
            sized_for = math.ceil(base_resolution * per_level_scale**index) + extra_vertex
            size = (min(2**log2_hashmap_size, sized_for**input_dim) + 7) // 8 * 8
            growth = _float32(2 ** _float32(index * _float32(math.log2(per_level_scale))))
            scale = _float32(growth * base_resolution - 1)
            # Its running product of vertices wraps at 2^32, so a very fine level can pass for a dense one.
            strides, stride = [], 1
            for _ in range(input_dim):
                strides.append(stride if stride <= size else 0)
                if stride <= size:
                    stride = stride * (math.ceil(scale) + 1 + extra_vertex) % 2**32
            hashed = gridtype == "hash" and stride > size
            levels.append(Level(scale, size, hashed, _PRIMES[:input_dim] if hashed else tuple(strides)))
            offsets.append(offsets[-1] + size)
        if offsets[-1] >= 2**31:
            raise ValueError(f"the table would have {offsets[-1]} rows, 2^31 or more; lower log2_hashmap_size")
        self.offsets = tuple(offsets)
        self._levels = tuple(levels)
        # The same, as the library takes it.
        self._scales = [level.scale for level in levels]
        self._numbers = [number for level in levels for number in (level.size, int(level.hashed), *level.multipliers)]
