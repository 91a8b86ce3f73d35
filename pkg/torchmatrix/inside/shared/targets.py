"""GPU code as nvcc names it: `sm_86` for machine code, `compute_86` for PTX, `lto_86` for link-time optimisation."""

from __future__ import annotations

from typing import Iterable


def in_order(targets: Iterable[str]) -> list[str]:
    return sorted(set(targets), key=lambda target: (number(target), not target.startswith("sm"), target))


def number(target: str) -> int:
    return int(target.partition("_")[2].rstrip("af"))
