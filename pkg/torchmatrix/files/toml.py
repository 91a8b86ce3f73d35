"""TOML on every supported Python."""

import sys
from pathlib import Path
from typing import Any

from torchmatrix.errors import BadInput

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise BadInput(f"this is not TOML: {error}", "Correct it.", place=str(path)) from error
