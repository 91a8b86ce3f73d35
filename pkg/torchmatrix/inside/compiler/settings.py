"""What the wrapper is told, once for each build or shell."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..shared.layout import Layout


@dataclass(frozen=True)
class Policy:
    """The part that the host decides."""

    targets: list[str]
    """The planned code, like sm_86 and compute_86."""
    archs_are_named: bool
    cxx_min: int | None
    mend: list[str]
    """The kinds of mending that are on."""
    system_libraries: bool
    """Whether the project needs headers and libraries that apt installed."""
    plain: bool
    """No speed-up and no cache."""


@dataclass(frozen=True)
class Settings:
    layout: Layout
    policy: Policy
    folder: str
    """Where the wrapper's own files are."""
    jobs: int
    for_wheel: bool
    """Whether the output is to be shipped, rather than used in a shell."""
    python_prefix: str
    path_names: list[list[str]]
    """Each folder that must not show in a binary, and the name that it has there."""
    gcc: int
    cuda: str
    tools: str = ""
    """Stands for the exact compilers, and for the code here that drives them."""
    cache: str = ""
    """The compiler cache's folder."""
    keep_archs: bool = False
    """Set once different files were seen to ask for different archs."""

    @property
    def toolchain_folders(self) -> list[str]:
        return [folder + "/" for folder, name in self.path_names if name in ("compilers", "cuda")]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Settings:
        return cls(**{**data, "layout": Layout(**data["layout"]), "policy": Policy(**data["policy"])})
