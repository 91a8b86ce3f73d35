"""One source file to one object file: the only kind of command that is sped up."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from typing import Iterable, Sequence

from ..call.command import Command, take_option
from .store import is_replaceable

# These read or write files that the cache knows nothing of, or depend on the machine or the moment.
_UNSUPPORTED = re.compile(
    r"""(?:^|[=,\s])(?: @ | --?coverage | -f(?:profile|auto-profile|test-coverage|dump|stack-usage|callgraph|plugin|pch
    | modules|time-report|opt-info|sanitize-\w+list|directives|preprocessed|input-charset|working-dir) | --?save-temps
    | -gsplit-dwarf | --?specs | -W[ap], | -X(?:assembler|preprocessor) | -m\w+=native | -B | -wrapper | -aux-info
    | --?keep | --?time\b | --?options-file | -optf | -src-in-ptx | --source-in-ptx | -objtemp | --objdir | -odir
    | --output-directory | -ldir | --libdevice-dir | -[HPC]$ | -CC$ | -d[MDNIU]$ )""",
    re.X,
)
_WANTS_DEPENDENCIES = {
    "-MD",
    "-MMD",
    "--generate-dependencies-with-compile",
    "--generate-nonsystem-dependencies-with-compile",
}
_EMPTY_RULES = {"-MP", "--generate-dependency-targets"}
_PREPROCESSOR_OPTION = re.compile(r"-(?:[IDU]|isystem|idirafter|iquote|include|imacros)")
_DEBUG = re.compile(r"-g(?:[1-3]|gdb[1-3]?|dwarf(?:-[0-9])?)?")


@dataclass(frozen=True)
class Request:
    tool: str
    arguments: list[str]
    """Without the output, and without what asks for a dependency file."""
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
    if any(map(_UNSUPPORTED.search, [*words, *injected])) or command.has("-v", "--verbose"):
        return None
    if not command.makes_gpu_code and (command.tool == "nvcc" or any(word.startswith("-x") for word in words)):
        return None
    files, rest = take_option(take_option(words, ("-o", "--output-file"))[1], ("-MF", "--dependency-output"))
    targets, rest = take_option(rest, ("-MT", "--dependency-target-name"))
    quoted, rest = take_option(rest, ("-MQ",))
    rest = [word for word in rest if word not in _WANTS_DEPENDENCIES | _EMPTY_RULES]
    if any(re.match(r"-M|-o.|.*[=,]-M", word) for word in rest):
        return None
    file = files[-1] if files else os.path.splitext(output)[0] + ".d"
    return Request(
        tool=command.tool,
        arguments=rest,
        source=command.sources[0],
        output=output,
        dependency_file=file if _WANTS_DEPENDENCIES.intersection(words) else None,
        dependency_target=" ".join([*targets, *map(_for_make, quoted)]) or _for_make(output),
        empty_rules=bool(_EMPTY_RULES.intersection(words)),
    )


def after_preprocessing(arguments: Sequence[str], *, is_stripped: bool) -> list[str]:
    """The flags of gcc that still count. Debug information costs much time, and changes no instruction."""
    kept, words = [], iter(arguments)
    for word in words:
        if _PREPROCESSOR_OPTION.fullmatch(word):
            next(words, None)
        elif not _PREPROCESSOR_OPTION.match(word) and not (is_stripped and _DEBUG.fullmatch(word)):
            kept.append(word)
    return kept if wants_debug(kept) else [word for word in kept if not re.match(r"-f\w+-prefix-map=", word)]


def wants_debug(arguments: Sequence[str]) -> bool:
    return any(map(_DEBUG.fullmatch, arguments))


def _for_make(path: str) -> str:
    return re.sub(r"([ #])", r"\\\1", path).replace("$", "$$")
