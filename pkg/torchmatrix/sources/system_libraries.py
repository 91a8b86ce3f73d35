"""The system libraries that a project's C++ includes and does not bring along."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.compat import facts
from torchmatrix.files.tree import Tree
from torchmatrix.inside.shared.cpp_text import line_of

_INCLUDE = re.compile(r'(?m)^[ \t]*#\s*include\s*[<"]([^>"\n]+)')
_CONDITION = re.compile(r"(?m)^[ \t]*#\s*(ifndef|if|elif|else|endif)(.*)")


@dataclass(frozen=True)
class SystemLibrary:
    name: str
    apt: str
    header: str
    file: str
    line: int
    is_conditional: bool
    """Whether the include stands under an #if, so that the build may do without it."""

    @property
    def is_installed(self) -> bool:
        folders = [Path("/usr/include"), *Path("/usr/include").glob("*/")]
        return any((folder / self.header).exists() for folder in folders)


def system_libraries(tree: Tree, code: Mapping[str, str]) -> list[SystemLibrary]:
    found: dict[str, SystemLibrary] = {}
    for file, text in code.items():
        for match in _INCLUDE.finditer(text):
            row = next((row for start, row in facts.system_headers().items() if match[1].startswith(start)), None)
            if row and not any(f"/{own}".endswith(f"/{match[1]}") for own in tree.files):
                library = SystemLibrary(*row, match[1], file, line_of(match), _is_conditional(text[: match.start()]))
                if library.apt not in found or found[library.apt].is_conditional > library.is_conditional:
                    found[library.apt] = library
    return list(found.values())


def _is_conditional(before: str) -> bool:
    """Whether it needs a macro to be defined. `#ifndef` and `#else` are what a build gets by default."""
    needs: list[bool] = []
    for directive, condition in _CONDITION.findall(before):
        if not directive.startswith("if"):
            del needs[-1:]
        if directive != "endif":
            needs.append(directive in ("if", "elif") and "__cplusplus" not in condition)
    return any(needs)
