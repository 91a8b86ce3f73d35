"""A compiler's command line, as far as the wrapper must understand it."""

from __future__ import annotations

import os
import re
import shlex
from dataclasses import dataclass, replace
from typing import Iterator, Sequence

_SOURCE = re.compile(r"\.(cu|c|cc|cp|cpp|cxx|c\+\+|C)$")
_INPUT = re.compile(r"\.(o|obj|a|so|so\.[0-9.]+|rsp)$|^@")
# The word after one of these is for another program, however much it looks like one of this compiler's options.
_FORWARDS = {
    *("-Xcompiler", "--compiler-options", "-Xlinker", "--linker-options", "-Xptxas", "--ptxas-options", "-Xnvlink"),
    *("--nvlink-options", "-Xarchive", "-Xfatbin", "-Xcudafe", "-Xcicc", "-Xassembler", "-Xpreprocessor"),
}
_TAKES_VALUE = _FORWARDS | {
    *("-o", "--output-file", "-odir", "--output-directory", "-MF", "-MT", "-MQ", "--dependency-output", "-include"),
    *("--pre-include", "-imacros", "-I", "-isystem", "-iquote", "-idirafter", "-D", "-U", "-L", "-l"),
}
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

    def expanded(self) -> Command:
        """With what its response files hold in their place. CMake puts include paths and objects there."""
        return self.with_arguments(list(_expand(self.tool, self.arguments, depth=8)))

    @property
    def _own_words(self) -> list[str]:
        return [word for before, word in zip(["", *self.arguments], self.arguments) if before not in _TAKES_VALUE]

    @property
    def _operands(self) -> list[str]:
        return [word for word in self._own_words if not word.startswith("-")]

    def has(self, *flags: str) -> bool:
        return not set(flags).isdisjoint(self._own_words)

    @property
    def sources(self) -> list[str]:
        return [word for word in self._operands if _SOURCE.search(word)]

    @property
    def outputs(self) -> list[str]:
        named = take_option(self.arguments, ("-o", "--output-file"))[0]
        if self.tool != "nvcc":
            named += [word[2:] for word in self._own_words if word.startswith("-o") and word != "-o"]
        if named:
            return named[-1:]
        if self.phase == "link":
            return ["a_dlink.o" if self.has("-dlink", "--device-link") else "a.out"]
        folder = "".join(take_option(self.arguments, ("-odir", "--output-directory"))[0][-1:])
        stems = [os.path.splitext(os.path.basename(source))[0] for source in self.sources]
        return [os.path.join(folder, stem + ".o") for stem in stems] if self.phase == "compile" else []

    @property
    def output(self) -> str | None:
        outputs = self.outputs
        return outputs[0] if len(outputs) == 1 else None

    def static_inputs(self, default_folders: Sequence[str]) -> list[str]:
        """The objects and archives that a link may copy code from."""
        folders = [*self.values("-L"), *default_folders]
        files = [word for word in self._operands if word.endswith((".o", ".obj", ".a"))]
        for name in self.values("-l"):
            names = [name[1:]] if name.startswith(":") else [f"lib{name}.so", f"lib{name}.a"]
            found = filter(os.path.isfile, (os.path.join(folder, each) for folder in folders for each in names))
            files.append(next(found, ""))
        return [file for file in files if os.path.isfile(file) and not file.endswith(".so")]

    def values(self, letter: str) -> list[str]:
        """Of an option like -I, written `-Iv` or `-I v`."""
        pairs = zip(["", *self.arguments], self.arguments)
        return [
            word if before == letter else word[2:]
            for before, word in pairs
            if before == letter or (word.startswith(letter) and word != letter and before not in _TAKES_VALUE)
        ]

    @property
    def phase(self) -> str:
        """`compile` to an object, `link`, `gpu-file` for a bare PTX or cubin, or `other`."""
        if self.has(*_OTHER_PHASE) or not (self.sources or any(map(_INPUT.search, self._operands))):
            return "other"
        if self.tool == "nvcc" and self.has(*_GPU_FILE):
            return "gpu-file"
        return "compile" if self.has(*_COMPILE) else "link"

    @property
    def is_probe(self) -> bool:
        return bool(_PROBE.search(" ".join([os.getcwd(), *self.sources])))

    @property
    def makes_gpu_code(self) -> bool:
        if self.tool != "nvcc" or self.phase not in ("compile", "link"):
            return False
        language = take_option(self.arguments, ("-x", "--x"))[0][-1:]
        is_cuda = language == ["cu"] if language else any(source.endswith(".cu") for source in self.sources)
        return is_cuda or self.phase == "link"


def take_option(arguments: Sequence[str], names: Sequence[str]) -> tuple[list[str], list[str]]:
    """The values of an option, written `-a v` or `-a=v`, and the arguments without it."""
    values: list[str] = []
    rest: list[str] = []
    words = iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if name in names:
            values.append(value if equals else next(words, ""))
        else:
            rest.append(word)
            if word in _FORWARDS:
                rest += filter(None, [next(words, None)])
    return values, rest


def _expand(tool: str, arguments: Sequence[str], depth: int) -> Iterator[str]:
    words = iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if tool == "nvcc" and name in ("-optf", "--options-file"):
            files = (value if equals else next(words, "")).split(",")
            as_written = [name, ",".join(files)]
        elif tool != "nvcc" and word.startswith("@"):
            files, as_written = [word[1:]], [word]
        else:
            yield word
            continue
        held = _read_words(files) if depth else None
        yield from as_written if held is None else _expand(tool, held, depth - 1)


def _read_words(files: Sequence[str]) -> list[str] | None:
    """None leaves it to the compiler to say what is wrong with them."""
    words = []
    try:
        for name in files:
            with open(name, encoding="utf-8", errors="surrogateescape") as file:
                words += shlex.split(file.read())
    except (OSError, ValueError):
        return None
    return words
