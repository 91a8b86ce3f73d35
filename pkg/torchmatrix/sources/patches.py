"""Apply patches to a copy of the sources."""

import os
from collections.abc import Sequence
from pathlib import Path

from torchmatrix import process
from torchmatrix.errors import BadInput


def apply_patches(root: Path, patches: Sequence[Path]) -> None:
    # With the ceiling, git takes the folder for plain files even when the cache lies within a repository.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    variables["GIT_CEILING_DIRECTORIES"] = str(root.parent)
    for patch in patches:
        reasons = []
        for strip in ("-p1", "-p0"):
            argv = ["git", "apply", strip, "--ignore-whitespace", "--whitespace=nowarn", "--", patch.resolve()]
            applied = process.run(argv, cwd=root, env=variables)
            if applied.code == 0:
                break
            reasons.append(applied.tail)
        else:
            fix = "Make it again with `git diff` at the top of the project, against the same revision."
            raise BadInput(f"the patch does not apply: {reasons[0]}", fix, place=str(patch))
