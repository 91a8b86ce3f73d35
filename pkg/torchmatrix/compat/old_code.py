"""What torch, CUDA and the build tools have removed or tightened. data/old_code/README.md describes the fields."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import yaml

from torchmatrix.compat.versions import order

if TYPE_CHECKING:
    from torchmatrix.inside.shared.building import Shim

_DATA = Path(__file__).with_name("data") / "old_code"
_VERSION_TESTS = {
    "torch": r"TORCH_VERSION|__has_include",
    "CUDA": r"(?:CUDA|CUDART|CUB|THRUST|CCCL)(?:_MAJOR)?_VERSION\W+(?:1[23]0[0-9]0|[23]0[0-9]{4,5}|3)\b|__has_include",
}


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
    unless: str = ""
    error: str = ""
    include: str = ""
    supplies: Mapping[str, str] = field(default_factory=dict)
    flags: Mapping[str, list[str]] = field(default_factory=dict)
    arguments: Mapping[str, str] = field(default_factory=dict)
    patch: Mapping[str, str] = field(default_factory=dict)
    in_copy: bool = False

    def applies(self, versions: Mapping[str, str]) -> bool:
        """Whether old code meets it under these versions. One that is not known may be new enough."""
        version = order(versions.get(self.of, ""))
        return not version or not self.last or version[: len(order(self.last))] > order(self.last)

    @property
    def helper_text(self) -> str:
        return (_DATA / "helpers" / self.helper).read_text() if self.helper else ""

    @property
    def guard(self) -> str:
        return self.unless or _VERSION_TESTS.get(self.of, "")

    def use_in(self, code: str) -> re.Match[str] | None:
        """Its first use in a file of C++, unless that tests for the version or defines the name itself."""
        sign = (
            rf"(?m)^[ \t]*#\s*include\s*[<\"](?P<header>{self.name})[>\"]" if self.kind == "header" else self.in_sources
        )
        match = re.search(sign, code) if sign else None
        if match is None or (self.guard and re.search(self.guard, code)):
            return None
        return None if self.kind == "identifier" and re.search(rf"#\s*define\s+(?:{self.name})\b", code) else match

    def api_of(self, use: re.Match[str]) -> str:
        return self.api or use.groupdict().get("header") or use[0]

    def shims(self, name: str) -> "list[Shim]":
        """What the compiler wrapper needs to know of it."""
        from torchmatrix.inside.shared.building import Shim

        shim = Shim(
            rule=name,
            note=self.mend,
            needs_torch=self.of == "torch",
            in_sources="" if self.in_copy else self.in_sources,
            unless=self.guard,
            header=self.name if self.kind == "header" else "",
            identifier=self.name if self.kind == "identifier" else "",
            error=self.error,
            include=self.include,
            flags=dict(self.flags),
            arguments=list(map(list, self.arguments.items())),
        )
        supplied = [
            replace(shim, note=self.mend.replace("{header}", header), identifier=names, include=header)
            for header, names in self.supplies.items()
        ]
        return [shim] if self.include or self.flags or self.arguments else supplied


@cache
def rules() -> Mapping[str, Rule]:
    tables = (
        yaml.load(file.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        for file in sorted(_DATA.glob("*.yaml"))
    )
    return {name: Rule(**row) for table in tables for name, row in table.items()}


def cpp_rules() -> dict[str, Rule]:
    """Those that can be found in C++ and CUDA sources."""
    return {
        name: rule
        for name, rule in rules().items()
        if rule.kind == "header" or (rule.in_sources and (rule.include or rule.patch or rule.flags))
    }


@cache
def digest() -> str:
    """A hash of the rules, which a mended wheel depends on."""
    files = sorted(file for file in _DATA.rglob("*") if file.is_file() and file.suffix not in (".md", ".pyc"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
