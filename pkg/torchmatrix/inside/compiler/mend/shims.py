"""Apply the rules for old code to a command: those that its sources call for, and those that its errors do."""

from __future__ import annotations

import hashlib
import os
import re
from dataclasses import dataclass
from typing import Iterable, Iterator, Mapping

from ...shared.building import Shim
from ...shared.layout import HEADERS, PORTED_HEADERS
from ..call.command import Command
from ..settings import Settings

_INCLUDED = re.compile(r'^[ \t]*#\s*include\s*[<"]([^>"\n]+)', re.M)
_MISSING = re.compile(r"fatal error: (\S+): No such file")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_NAME = r"(?P<name>[\w:]+)"
_SCOPE = r"(?P<scope>\w+)[\w:]*"
# gcc's words, whose quotation marks depend on the locale, and then those of nvcc's front end.
_UNDECLARED = [
    rf"\W{_NAME}\W (?:was not declared|has not been declared|does not name a|undeclared)",
    rf"there are no arguments to \W{_NAME}\W",
    rf"\W{_NAME}\W (?:is not a member of|in namespace) \W{_SCOPE}",
    rf"variable \W(?:const )?{_NAME}.*has initializer but incomplete type",
    rf"aggregate \W{_NAME}.*has incomplete type",
    rf'identifier "{_NAME}" is undefined',
    rf'namespace "{_SCOPE}" has no member(?: class)? "{_NAME}"',
    rf"error: {_NAME} is not a template",
]


@dataclass(frozen=True)
class Use:
    shim: Shim
    header: str = ""
    """The missing header that it stands in for. Without one, the shim's header is put ahead of the source."""

    @property
    def include(self) -> str:
        return re.sub(self.shim.header, self.shim.include, self.header, count=1) if self.header else self.shim.include


def seen_in(code: Mapping[str, str], command: Command, settings: Settings) -> list[Use]:
    """The shims that the sources are sure to need."""
    everything = "\n".join(code.values())
    given = [*command.arguments, *os.environ.get("NVCC_APPEND_FLAGS", "").split()]
    return [
        Use(shim)
        for shim in _shims(command, settings)
        if shim.in_sources
        and not any(file.endswith(f"/{PORTED_HEADERS}/{shim.include}") for file in code)
        and (shim.include or not set(_flags(shim, command)).issubset(given))
        and any(_has_unguarded(text, shim) for text in code.values())
        and not (shim.identifier and re.search(rf"#\s*define\s+(?:{shim.identifier})\b", everything))
    ]


def called_for(messages: bytes, code: Mapping[str, str], command: Command, settings: Settings) -> list[Use]:
    """The shims that a compiler's errors ask for."""
    text = _COLOUR.sub("", messages.decode(errors="replace"))
    shims, names = list(_shims(command, settings)), set(_undeclared(text))
    uses = [
        Use(shim)
        for shim in shims
        if (shim.error and re.search(shim.error, text))
        or (shim.identifier and any(re.fullmatch(shim.identifier, name) for name in names))
    ]
    stand_ins = list(_stand_ins(_MISSING.findall(text), shims))
    if stand_ins:
        # The compiler stops at the first missing header. Those that it would miss next are supplied along with it.
        stand_ins += _stand_ins((name for each in code.values() for name in _INCLUDED.findall(each)), shims)
    return uses + stand_ins


def with_shims(command: Command, uses: Iterable[Use], settings: Settings) -> Command:
    arguments, first = command.arguments, []
    for use in uses:
        for pattern, replacement in use.shim.arguments:
            arguments = _rewritten(arguments, pattern, replacement)
        first += [flag.replace("{cuda_home}", settings.layout.cuda_home) for flag in _flags(use.shim, command)]
        if use.header:
            late = "-idirafter" + _stand_in_folder(use, settings)
            first.append(f"-Xcompiler={late}" if command.tool == "nvcc" else late)
        elif use.include:
            first += ["-include", _path(use.include)]
    return command.with_arguments([*first, *arguments])


def _shims(command: Command, settings: Settings) -> Iterator[Shim]:
    is_cxx = any(not source.endswith(".c") for source in command.sources)
    for shim in settings.policy.shims:
        if not shim.include or (is_cxx and (command.uses_torch or not shim.needs_torch)):
            yield shim


def _flags(shim: Shim, command: Command) -> list[str]:
    return shim.flags.get("nvcc" if command.tool == "nvcc" else "gcc", [])


def _has_unguarded(text: str, shim: Shim) -> bool:
    return bool(re.search(shim.in_sources, text)) and not (shim.unless and re.search(shim.unless, text))


def _undeclared(messages: str) -> Iterator[str]:
    for pattern in _UNDECLARED:
        for match in re.finditer(pattern, messages):
            scope = match.groupdict().get("scope")
            yield f"{scope}::{match['name']}" if scope else match["name"]


def _stand_ins(headers: Iterable[str], shims: list[Shim]) -> Iterator[Use]:
    for header in headers:
        shim = next((shim for shim in shims if shim.header and re.fullmatch(shim.header, header)), None)
        if shim and ".." not in header.split("/"):
            yield Use(shim, header)


def _stand_in_folder(use: Use, settings: Settings) -> str:
    """A folder that holds this header alone, so that no other compile finds more than it asked for."""
    folder = f"{settings.folder}/include/old/{hashlib.sha256(use.header.encode()).hexdigest()[:8]}"
    path = f"{folder}/{use.header}"
    if not os.path.exists(path):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(f"{path}.{os.getpid()}", "w") as file:
            file.write(f"#include <{_path(use.include)}>\n" if use.include else "")
        os.replace(file.name, path)
    return folder


def _path(include: str) -> str:
    return include[1:-1] if include.startswith("<") else os.path.join(HEADERS, include)


def _rewritten(arguments: list[str], pattern: str, replacement: str) -> list[str]:
    """The pattern sees one argument on each line, so that it can take a flag together with its value."""
    text = re.sub(pattern, replacement, "\n".join(arguments) + "\n", flags=re.M)
    return text.split("\n")[:-1]
