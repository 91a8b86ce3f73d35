"""One source file to one object file: the only kind of command that is sped up."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from typing import Iterable, Sequence

from ..call import flags
from ..call.command import Command
from .store import is_replaceable

_ABOUT_OUTPUTS = (
    *(flags.OUTPUT, flags.DEPENDENCIES, flags.DEPENDENCY_FILE, flags.EMPTY_RULES),
    *(flags.DEPENDENCY_TARGET, flags.QUOTED_DEPENDENCY_TARGET),
)
_DEBUG = re.compile(r"-g(?:[1-3]|gdb[1-3]?|dwarf(?:-[0-9])?)?")


@dataclass(frozen=True)
class Request:
    tool: str
    arguments: list[str]
    """The arguments, without the output and without the flags that ask for a dependency file."""
    source: str
    output: str
    dependency_file: str | None
    dependency_target: str
    empty_rules: bool

    def write_dependencies(self, files: Iterable[str]) -> None:
        if self.dependency_file is not None:
            headers = [_for_make(file) for file in sorted(set(files) - {self.source})]
            rules = [" \\\n ".join([f"{self.dependency_target}:", _for_make(self.source), *headers])]
            rules += [f"{header}:" for header in headers if self.empty_rules]
            with open(self.dependency_file, "wb") as file:
                file.write(os.fsencode("\n".join(rules) + "\n"))


def request_of(command: Command) -> Request | None:
    output, words = command.output, command.arguments
    if command.phase != "compile" or len(command.sources) != 1 or not output or not is_replaceable(output):
        return None
    injected = [os.environ.get(name, "") for name in ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")]
    if any(map(flags.UNCACHEABLE.search, [*words, *injected])) or command.has(flags.VERBOSE):
        return None
    if not command.makes_gpu_code and (command.tool == "nvcc" or any(word.startswith("-x") for word in words)):
        return None
    rest = command.without(*_ABOUT_OUTPUTS).arguments
    if any(re.match(r"-M|-o.|.*[=,]-M", word) for word in rest):
        return None
    file = command.value(flags.DEPENDENCY_FILE) or os.path.splitext(output)[0] + ".d"
    targets, quoted = command.values(flags.DEPENDENCY_TARGET), command.values(flags.QUOTED_DEPENDENCY_TARGET)
    return Request(
        tool=command.tool,
        arguments=rest,
        source=command.sources[0],
        output=output,
        dependency_file=file if command.has(flags.DEPENDENCIES) else None,
        dependency_target=" ".join([*targets, *map(_for_make, quoted)]) or _for_make(output),
        empty_rules=command.has(flags.EMPTY_RULES),
    )


def after_preprocessing(arguments: Sequence[str], *, is_stripped: bool) -> list[str]:
    """The gcc flags that matter after preprocessing. Slow debug flags are dropped if the result will be stripped."""
    compiling = Command("g++", arguments).without(*flags.PREPROCESSOR).arguments
    kept = [word for word in compiling if not (is_stripped and _DEBUG.fullmatch(word))]
    return kept if wants_debug(kept) else [word for word in kept if not re.match(r"-f\w+-prefix-map=", word)]


def wants_debug(arguments: Sequence[str]) -> bool:
    return any(map(_DEBUG.fullmatch, arguments))


def _for_make(path: str) -> str:
    return re.sub(r"([ #])", r"\\\1", path).replace("$", "$$")
