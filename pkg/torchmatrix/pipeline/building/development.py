"""What a build for a kernel's author does beyond a release build."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.engines.steps import Steps
from torchmatrix.files.atomic import write_whole
from torchmatrix.inside.shared.building import CompileCommand
from torchmatrix.inside.shared.layout import LAUNCHER
from torchmatrix.sources.source import Source


@dataclass(frozen=True)
class Development:
    debug: bool = False
    """Whether the binaries keep their symbols, and get line numbers."""
    out: Path | None = None
    """The folder of the wheels, where a compile_commands.json is written beside each."""
    release_terminal: Callable[[], None] | None = None
    """If this is given, a failed build calls it and then opens a shell in its workspace."""


def write_compile_commands(commands: list[CompileCommand], steps: Steps, source: Source, folder: Path) -> None:
    """Write them with the project's own folder and the cache's toolchain, since the workspace will be gone."""
    work = steps.workspace.path
    lasting = {
        f"{work}/source": str(source.home),
        f"{work}/toolchain/cuda": steps.environment.layout.cuda_home,
        f"{work}/inside": str(Path(LAUNCHER).parent),
    }

    def moved(word: str) -> str:
        for old, new in lasting.items():
            word = word.replace(old, new)
        return word

    # A file that was compiled again with more mending is listed once, with its last command.
    entries = {
        moved(each.file): {
            "directory": lasting[f"{work}/source"],
            "file": moved(each.file),
            "arguments": [word for word in map(moved, each.arguments) if work not in word],
        }
        for each in commands
    }
    text = json.dumps([entries[file] for file in sorted(entries)], indent=1)
    write_whole(folder / "compile_commands.json", f"{text}\n".encode())
