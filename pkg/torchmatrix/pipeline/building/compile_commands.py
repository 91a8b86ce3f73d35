"""compile_commands.json, for an editor."""

import json
from pathlib import Path

from torchmatrix.engines.steps import Steps
from torchmatrix.files.atomic import write_whole
from torchmatrix.inside.shared.building import CompileCommand
from torchmatrix.inside.shared.layout import LAUNCHER
from torchmatrix.sources.source import Source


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
