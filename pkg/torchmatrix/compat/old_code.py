"""What torch, CUDA and the build tools have removed or tightened. data/old_code/README.md describes the fields."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

import yaml

from torchmatrix.compat.versions import order

_DATA = Path(__file__).with_name("data") / "old_code"


@dataclass(frozen=True)
class Rule:
    port: str
    of: Literal["torch", "CUDA", "gcc", "Python", "NumPy", "setuptools", "Cython"] = "torch"
    last: str = ""
    kind: Literal["header", "identifier", "module"] | None = None
    name: str = ""
    api: str = ""
    in_sources: str = ""
    mend: str = ""
    rewrite: Mapping[str, str] = field(default_factory=dict)
    moved: Mapping[str, str] = field(default_factory=dict)
    function_base: str = ""
    helper: str = ""
    files: str = r"\.py$"
    calls: Mapping[str, int] = field(default_factory=dict)
    keyword: str = ""

    def applies(self, versions: Mapping[str, str]) -> bool:
        """Whether old code meets it under these versions. One that is not known may be new enough."""
        version = order(versions.get(self.of, ""))
        return not version or not self.last or version[: len(order(self.last))] > order(self.last)

    @property
    def helper_text(self) -> str:
        return (_DATA / "helpers" / self.helper).read_text() if self.helper else ""

    def use_in(self, code: str) -> str | None:
        """What to call it, if this C++ uses it."""
        sign = rf"(?m)^[ \t]*#\s*include\s*[<\"]({self.name})[>\"]" if self.kind == "header" else self.in_sources
        match = re.search(sign, code) if sign else None
        return (self.api or match[1]) if match else None


@cache
def rules() -> Mapping[str, Rule]:
    files = sorted(_DATA.glob("*.yaml"))
    tables = (yaml.load(file.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)) for file in files)
    return {name: Rule(**row) for table in tables for name, row in table.items()}
