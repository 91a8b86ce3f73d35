"""The wheels that a later stage works on."""

from pathlib import Path

from torchmatrix.errors import BadInput
from torchmatrix.matrix.combination import Combination
from torchmatrix.pipeline.project import Project
from torchmatrix.records.build import Built, finished_builds


def finished_wheels(project: Project, combination: Combination, out: Path) -> list[Built]:
    """One for each of the project's packages, in their order."""
    found = {built.record.source.subdirectory: built for built in finished_builds(out, combination.id)}
    if any(package.subdirectory not in found for package in project.packages):
        fix = f"Run `torchmatrix build {combination.id}` first, or name its folder with --out."
        raise BadInput(f"{out / combination.id} lacks a finished wheel", fix)
    return [found[package.subdirectory] for package in project.packages]
