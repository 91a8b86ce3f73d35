"""The command with which clangd reads a file as gcc or nvcc does. clang knows few of nvcc's flags."""

from __future__ import annotations

import os

from ..shared.building import CompileCommand
from ..shared.layout import TRIPLE
from ..shared.targets import number
from .call import flags
from .call.command import Command
from .settings import Settings

_PATHS = (*flags.INCLUDE_FOLDERS, flags.PRE_INCLUDE)


def clang_commands(command: Command, settings: Settings) -> list[CompileCommand]:
    layout = settings.layout
    words = [f"--target={TRIPLE}", f"--sysroot={layout.sysroot}", f"--gcc-toolchain={layout.compilers}"]
    if command.makes_gpu_code:
        arch = max(map(number, settings.policy.targets))
        words += ["-xcuda", f"--cuda-path={layout.cuda_home}", f"--cuda-gpu-arch=sm_{arch}", "--no-cuda-version-check"]
        words += ["-Wno-unknown-cuda-version", "--cuda-host-only", f"-isystem{layout.cuda_home}/include/cccl"]
    words += [*_about_meaning(command), *_about_meaning(command.for_host_compiler)]
    files = [os.path.abspath(source) for source in command.sources]
    return [CompileCommand(file, ["clang" if file.endswith(".c") else "clang++", *words, "-c", file]) for file in files]


def _about_meaning(command: Command) -> list[str]:
    """The flags that decide what the text means, each as one word with an absolute path."""
    words = []
    for option in command.options:
        if option.flag == flags.STANDARD:
            words.append(f"-std={option.value}")
        elif option.flag and option.flag in flags.PREPROCESSOR:
            for value in option.value.split(",") if command.tool == "nvcc" else [option.value]:
                is_path = option.flag in _PATHS and os.path.exists(value)
                words.append(option.flag.names[0] + (os.path.abspath(value) if is_path else value))
    return words
