"""conda's gcc writes its own folder into the RPATH of all that it links. A specs file turns that off."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path


def write_specs_without_rpath(gcc: str, file: Path) -> None:
    """Write a file for `gcc -specs=`."""
    specs = subprocess.check_output([gcc, "-print-file-name=specs"], text=True).strip()
    blocks = Path(specs).read_text().split("\n\n") if os.path.isabs(specs) else []
    changed = [re.sub(r"-rpath +/[^\s}]+", "", block).strip("\n") for block in blocks if "-rpath /" in block]
    file.write_text("".join(block + "\n\n" for block in changed))
