"""Lead Makefiles, shell scripts and CMake files that name /usr/local/cuda to the toolkit in use."""

from __future__ import annotations

import re
from pathlib import Path

from ..compiler.mend.repairs import USUAL_TOOLKIT

_PATH = re.compile(
    rb"(?<![\w/.}-])(?:/usr/local/cuda(?:-[0-9.]+)?)(?![\w.-])|(?<=-[IL])/usr/local/cuda(?:-[0-9.]+)?(?=/)"
)
# How each language reads a variable. A script that ends up in the wheel still works without it.
_SPELLINGS = {
    r"(?i).*makefile.*|.*\.mk|.*\.make": rb"$(or $(TORCHMATRIX_CUDA),\g<0>)",
    r".*\.(?:sh|bash)": rb"${TORCHMATRIX_CUDA:-\g<0>}",
    r"CMakeLists\.txt": rb"$ENV{TORCHMATRIX_CUDA}",
}


def redirect_scripts(source: Path, toolchain: Path) -> dict[str, str]:
    """Change the build's copy of the sources, and return the variables that they then need.

    The toolkit gets a second name for them, by which the wrapper sees whether any of these files was really used.
    """
    for path in source.rglob("*"):
        spelling = next((text for name, text in _SPELLINGS.items() if re.fullmatch(name, path.name)), None)
        if spelling and path.is_file() and not path.is_symlink():
            text = path.read_bytes()
            if re.search(rb"(?i)nvcc|cuda_compiler", text) and _PATH.search(text):
                path.write_bytes(_PATH.sub(spelling, text))
    (toolchain / USUAL_TOOLKIT).symlink_to("cuda")
    return {"TORCHMATRIX_CUDA": str(toolchain / USUAL_TOOLKIT)}
