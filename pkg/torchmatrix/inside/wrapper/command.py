"""A compiler's command line, as far as the wrapper must understand it."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace
from typing import Sequence

_SOURCE = re.compile(r"\.(cu|c|cc|cp|cpp|cxx|c\+\+|C)$")
_INPUT = re.compile(r"\.(o|obj|a|so|so\.[0-9.]+|rsp)$|^@")
_TAKES_VALUE = {"-o", "--output-file", "-MF", "-MT", "-MQ", "--dependency-output", "-include", "--pre-include"}
_COMPILE = {"-c", "--compile", "-dc", "--device-c", "-dw", "--device-w"}
_OTHER_PHASE = {"-E", "--preprocess", "-M", "-MM", "-S", "-fsyntax-only", "-dryrun", "--dryrun", "--version", "-V"}
_GPU_FILE = {"-ptx", "--ptx", "-cubin", "--cubin", "-fatbin", "--fatbin", "-optix-ir", "--optix-ir"}
# CMake learns about a compiler from such files, and must see it as it is.
_PROBE = re.compile(r"CMake\w*Compiler(Id|ABI)|CMakeScratch|CMakeTmp|cmTC_")


@dataclass(frozen=True)
class Command:
    tool: str
    """gcc, g++ or nvcc."""
    arguments: Sequence[str]

    def with_arguments(self, arguments: Sequence[str]) -> Command:
        return replace(self, arguments=list(arguments))

    @property
    def _operands(self) -> list[str]:
        pairs = zip(["", *self.arguments], self.arguments)
        return [word for before, word in pairs if not word.startswith("-") and before not in _TAKES_VALUE]

    @property
    def sources(self) -> list[str]:
        return [word for word in self._operands if _SOURCE.search(word)]

    @property
    def output(self) -> str | None:
        named = take_option(self.arguments, ("-o", "--output-file"))[0]
        if named:
            return named[-1]
        if self.phase == "compile" and len(self.sources) == 1:
            return os.path.splitext(os.path.basename(self.sources[0]))[0] + ".o"
        return None

    @property
    def phase(self) -> str:
        """`compile` to an object, `link`, `gpu-file` for a bare PTX or cubin, or `other`."""
        flags = set(self.arguments)
        if flags & _OTHER_PHASE or not (self.sources or any(map(_INPUT.search, self._operands))):
            return "other"
        if self.tool == "nvcc" and flags & _GPU_FILE:
            return "gpu-file"
        return "compile" if flags & _COMPILE else "link"

    @property
    def is_probe(self) -> bool:
        return bool(_PROBE.search(" ".join([os.getcwd(), *self.sources])))

    @property
    def makes_gpu_code(self) -> bool:
        if self.tool != "nvcc" or self.phase not in ("compile", "link"):
            return False
        as_cuda = "cu" in take_option(self.arguments, ("-x", "--x"))[0]
        return as_cuda or self.phase == "link" or any(source.endswith(".cu") for source in self.sources)


def take_option(arguments: Sequence[str], names: Sequence[str]) -> tuple[list[str], list[str]]:
    """The values of an option, written `-a v` or `-a=v`, and the arguments without it."""
    values, rest = [], []
    words = iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if name in names:
            values.append(value if equals else next(words, ""))
        else:
            rest.append(word)
    return values, rest
