"""A compiler's command line, as far as the wrapper must understand it."""

from __future__ import annotations

import os
import re
import shlex
from typing import Callable, Iterator, NamedTuple, Sequence

from . import flags
from .flags import Flag

_SOURCE = re.compile(r"\.(cu|c|cc|cp|cpp|cxx|c\+\+|C)$")
_INPUT = re.compile(r"\.(o|obj|a|so|so\.[0-9.]+|rsp)$|^@")
# CMake identifies a compiler by compiling files like these, so their commands must not be mended.
_PROBE = re.compile(r"CMake\w*Compiler(Id|ABI)|CMakeScratch|CMakeTmp|cmTC_")


class Option(NamedTuple):
    flag: Flag | None
    """The flag's row of the table. It is None for an operand, and for a flag that is not in the table."""
    value: str
    words: list[str]
    """The option's words as they stand on the command line."""


class Command:
    def __init__(self, tool: str, arguments: Sequence[str]) -> None:
        self.tool = tool
        """gcc, g++ or nvcc."""
        self.arguments = list(arguments)
        self.options = list(_options(tool, arguments))

    def with_arguments(self, arguments: Sequence[str]) -> Command:
        return Command(self.tool, arguments)

    def has(self, *wanted: Flag) -> bool:
        return any(option.flag in wanted for option in self.options)

    def values(self, *wanted: Flag) -> list[str]:
        return [option.value for option in self.options if option.flag in wanted]

    def value(self, flag: Flag) -> str:
        """The flag's last value, which is the one that counts. It is empty if the flag is absent."""
        return "".join(self.values(flag)[-1:])

    def without(self, *unwanted: Flag) -> Command:
        return self.filtered(lambda option: option.flag not in unwanted)

    def filtered(self, keep: Callable[[Option], bool]) -> Command:
        return self.with_arguments([word for option in self.options if keep(option) for word in option.words])

    def expanded(self, depth: int = 8) -> Command:
        """This command with its response files expanded. CMake puts include paths and objects in those."""
        arguments = []
        for option in self.options:
            if self.tool == "nvcc":
                files = option.value.split(",") if option.flag == flags.OPTIONS_FILE else []
            else:
                files = [word[1:] for word in option.words[:1] if word.startswith("@")]
            held = _read_words(files) if files and depth else None
            arguments += option.words if held is None else self.with_arguments(held).expanded(depth - 1).arguments
        return self.with_arguments(arguments)

    @property
    def for_host_compiler(self) -> Command:
        """The flags that nvcc hands on to gcc."""
        return Command("g++", re.findall(r"[^\s,]+", " ".join(self.values(flags.FOR_HOST_COMPILER))))

    @property
    def _operands(self) -> list[str]:
        return [option.words[0] for option in self.options if not option.words[0].startswith("-")]

    @property
    def sources(self) -> list[str]:
        return [word for word in self._operands if _SOURCE.search(word)]

    @property
    def uses_torch(self) -> bool:
        return any("torch/include" in word for word in self.arguments)

    @property
    def outputs(self) -> list[str]:
        if self.has(flags.OUTPUT):
            return [self.value(flags.OUTPUT)]
        if self.phase == "link":
            return ["a_dlink.o" if self.has(flags.DEVICE_LINK) else "a.out"]
        folder = self.value(flags.OUTPUT_FOLDER)
        stems = [os.path.splitext(os.path.basename(source))[0] for source in self.sources]
        return [os.path.join(folder, stem + ".o") for stem in stems] if self.phase == "compile" else []

    @property
    def output(self) -> str | None:
        outputs = self.outputs
        return outputs[0] if len(outputs) == 1 else None

    def static_inputs(self, default_folders: Sequence[str]) -> list[str]:
        """The objects and archives that a link may copy code from."""
        folders = [*self.values(flags.LIBRARY_FOLDER), *default_folders]
        files = [word for word in self._operands if word.endswith((".o", ".obj", ".a"))]
        for name in self.values(flags.LIBRARY):
            names = [name[1:]] if name.startswith(":") else [f"lib{name}.so", f"lib{name}.a"]
            found = filter(os.path.isfile, (os.path.join(folder, each) for folder in folders for each in names))
            files.append(next(found, ""))
        return [file for file in files if os.path.isfile(file) and not file.endswith(".so")]

    @property
    def phase(self) -> str:
        """`compile` to an object, `link`, `gpu-file` for a bare PTX or cubin, or `other`."""
        if self.has(flags.NO_OBJECT) or not (self.sources or any(map(_INPUT.search, self._operands))):
            return "other"
        if self.tool == "nvcc" and self.has(flags.GPU_FILE):
            return "gpu-file"
        return "compile" if self.has(flags.COMPILE, flags.DEVICE_COMPILE) else "link"

    @property
    def is_probe(self) -> bool:
        return bool(_PROBE.search(" ".join([os.getcwd(), *self.sources])))

    @property
    def makes_gpu_code(self) -> bool:
        if self.tool != "nvcc" or self.phase not in ("compile", "link"):
            return False
        language = self.value(flags.LANGUAGE)
        is_cuda = language == "cu" if language else any(source.endswith(".cu") for source in self.sources)
        return is_cuda or self.phase == "link"

    @property
    def is_finished_by_link(self) -> bool:
        """Whether its code is relocatable device code, or is for link-time optimisation."""
        is_relocatable = self.has(flags.DEVICE_COMPILE) or "true" in self.values(flags.RELOCATABLE)
        return is_relocatable or self.has(flags.DEVICE_LTO) or any("-flto" in word for word in self.arguments)


def _options(tool: str, arguments: Sequence[str]) -> Iterator[Option]:
    words = iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        flag, joined = flags.BY_NAME.get(name), flags.JOINED.match(word)
        if flag and flag.takes_value and not equals:
            following = next(words, None)
            yield Option(flag, following or "", [word] if following is None else [word, following])
        elif flag:
            yield Option(flag, value, [word])
        elif joined:
            yield Option(flags.BY_NAME[joined[0]], word[joined.end() :], [word])
        elif tool != "nvcc" and word.startswith("-o"):
            yield Option(flags.OUTPUT, word[2:], [word])
        else:
            yield Option(None, "", [word])


def _read_words(files: Sequence[str]) -> list[str] | None:
    """The words in these response files. None if one cannot be read, which the compiler will then report."""
    words = []
    try:
        for name in files:
            with open(name, encoding="utf-8", errors="surrogateescape") as file:
                words += shlex.split(file.read())
    except (OSError, ValueError):
        return None
    return words
