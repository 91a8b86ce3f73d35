"""What a build for a kernel's author does beyond a release build."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Development:
    debug: bool = False
    """Whether the binaries keep their symbols, and get line numbers."""
    out: Path | None = None
    """The folder of the wheels, where a compile_commands.json is written beside each."""
    release_terminal: Callable[[], None] | None = None
    """If this is given, a failed build calls it and then opens a shell in its workspace."""
