"""The user's patches, as edits of the sources."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from torchmatrix.errors import BadInput
from torchmatrix.files.atomic import file_sha256
from torchmatrix.host import process
from torchmatrix.sources.git import SETTINGS, git_program, git_variables
from torchmatrix.sources.source import Change
from torchmatrix.sources.stage import Edit


def patch_edits(patches: Sequence[Path]) -> list[Edit]:
    for patch in patches:
        if not patch.is_file():
            raise BadInput(f"there is no patch {patch}", "Its path starts from the folder of the matrix file.")
    return [Edit(Change("patch", patch.name, file_sha256(patch)), partial(_apply, patch)) for patch in patches]


def _apply(patch: Path, root: Path) -> None:
    # GIT_CEILING_DIRECTORIES makes git treat the folder as plain files, even if the cache lies in a repository.
    variables = git_variables() | {"GIT_CEILING_DIRECTORIES": str(root.parent)}
    apply = [git_program(), *SETTINGS, "apply", "--ignore-whitespace", "--whitespace=nowarn"]
    reasons = []
    for strip in _strips(patch, root):
        applied = process.run([*apply, strip, "--", patch.resolve()], cwd=root, env=variables)
        if applied.code == 0:
            return
        reasons.append(applied.tail)
    fix = "Make it again with `git diff` at the top of the project, against the same revision."
    raise BadInput(f"the patch does not apply: {reasons[0]}", fix, place=str(patch))


def _strips(patch: Path, root: Path) -> tuple[str, str]:
    """The -p options to try, likelier first. Under the wrong one, a patch that only adds a file would misplace it."""
    first = re.search(r'^\+\+\+ "?([^/\n]+)/', patch.read_text(errors="replace"), re.MULTILINE)
    return ("-p0", "-p1") if first and first[1] != "b" and (root / first[1]).is_dir() else ("-p1", "-p0")
