"""What torch has removed, from data/removed.yaml, which describes the fields."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import yaml


@dataclass(frozen=True)
class Removed:
    last_torch: str
    port: str
    kind: Literal["header", "identifier", "module"] | None = None
    name: str = ""
    api: str = ""
    in_sources: str = ""

    def use_in(self, code: str) -> str | None:
        """What to call it, if this C++ uses it."""
        sign = rf"(?m)^[ \t]*#\s*include\s*[<\"]({self.name})[>\"]" if self.kind == "header" else self.in_sources
        match = re.search(sign, code) if sign else None
        return (self.api or match[1]) if match else None


@cache
def removed_apis() -> Mapping[str, Removed]:
    text = Path(__file__).with_name("data").joinpath("removed.yaml").read_bytes()
    return {key: Removed(**row) for key, row in yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)).items()}
