"""`dockerfiles`: work out which Dockerfiles to write or remove, so that a folder matches the matrix and its lock."""

from dataclasses import dataclass
from pathlib import Path

from torchmatrix.engines.dockerfile import FIRST_LINE, render
from torchmatrix.errors import BadInput
from torchmatrix.files.atomic import write_whole
from torchmatrix.pipeline.project import Project


@dataclass(frozen=True)
class Changes:
    write: dict[Path, str]
    remove: list[Path]
    """The Dockerfiles of combinations that are no longer in the matrix."""

    def apply(self) -> None:
        for path in self.write:
            if path.exists() and not _text(path).startswith(FIRST_LINE):
                raise BadInput(
                    "this file was not generated, so it is not overwritten", "Move it away.", place=str(path)
                )
        for path, text in self.write.items():
            write_whole(path, text.encode())
        for path in self.remove:
            path.unlink()


def dockerfile_changes(project: Project, folder: Path) -> Changes:
    wanted = {folder / f"{each.id}.Dockerfile": render(project.recipe(each)) for each in project.matrix.combinations}
    others = sorted(set(folder.glob("*.Dockerfile")) - wanted.keys())
    return Changes(
        {path: text for path, text in wanted.items() if not path.exists() or _text(path) != text},
        [path for path in others if _text(path).startswith(FIRST_LINE)],
    )


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")
