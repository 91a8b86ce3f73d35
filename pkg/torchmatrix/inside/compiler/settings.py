"""The settings of the compiler wrapper, which are written once for each build or shell."""

from __future__ import annotations

from dataclasses import dataclass

from ..shared.building import Policy
from ..shared.layout import Layout
from ..shared.messages import Message


@dataclass(frozen=True)
class Settings(Message):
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
    """A hash of the exact compilers and of the code that drives them, for the keys of the cache."""
    cache: str = ""
    """The compiler cache's folder."""
    keep_archs: bool = False
    """Set once different files were seen to ask for different archs."""
    cluster: str = ""
    """The socket through which the host sends steps to a cluster."""

    @property
    def is_stripped(self) -> bool:
        return self.for_wheel and not self.policy.debug

    @property
    def top(self) -> str:
        """How the line markers of a wheel's build start the names of the project's own files."""
        return f"{self.policy.debug or '.'}/"

    @property
    def toolchain_folders(self) -> list[str]:
        return [folder + "/" for folder, name in self.path_names if name in ("compilers", "cuda")]
