"""The flags that make a binary run on other machines, and come out the same wherever it is built."""

from __future__ import annotations

import os
import re

from .command import Command, take_option
from .settings import Settings


def portable(command: Command, settings: Settings) -> Command:
    arguments = _without_interpreter_flags(list(command.arguments), settings)
    if command.tool == "nvcc":
        # A link goes back through the wrapper; a compile has all its flags already.
        host = f"{settings.folder}/bin/g++" if command.phase == "link" else settings.layout.tool("g++")
        arguments = ["-ccbin", host, *take_option(arguments, ("-ccbin", "--compiler-bindir"))[1]]
    if command.sources and not command.is_probe:
        arguments += _for_compile(command, settings)
    if command.phase == "link" and command.tool != "nvcc":
        arguments = _for_link(arguments, settings)
    return command.with_arguments(arguments)


def public_name(path: str, settings: Settings) -> str:
    """The name that a file has in binaries and records, whatever folder it was built in."""
    path = os.path.abspath(path)
    for folder, name in reversed(settings.path_names):
        if path.startswith(folder + "/"):
            return name + path[len(folder) :]
    return path


def _without_interpreter_flags(arguments: list[str], settings: Settings) -> list[str]:
    """sysconfig adds flags for the machine that Python was built on: conda's old linker, its root and its RPATH."""
    own = re.escape(settings.python_prefix)
    unwanted = re.compile(rf"-Wl,--sysroot=/|-Wl,-rpath[,=]{own}/lib/?|-B ?.*/(python_)?compiler_compat/?")
    kept: list[str] = []
    for word in arguments:
        if kept[-1:] == ["-B"] and unwanted.fullmatch("-B" + word):
            kept.pop()
        elif not unwanted.fullmatch(word):
            kept.append(word)
    return kept


def _for_compile(command: Command, settings: Settings) -> list[str]:
    last = [f"{settings.folder}/include"]
    if settings.policy.system_libraries:
        last += ["/usr/include", "/usr/include/x86_64-linux-gnu"]
    flags = [f"-idirafter{folder}" for folder in last]
    if settings.for_wheel and settings.gcc >= 8:
        flags += [f"-ffile-prefix-map={folder}={name}" for folder, name in settings.path_names]
    if command.tool != "nvcc":
        return flags
    flags = [f"-Xcompiler={flag}" for flag in flags]
    if settings.for_wheel and len(command.sources) == 1 and int(settings.cuda.split(".")[0]) >= 12:
        # The names in an anonymous namespace hold a hash of the source's absolute path.
        name = "/" + public_name(command.sources[0], settings).lstrip("./")
        if re.fullmatch(r"[\w./+-]+", name):
            flags += ["-Xcudafe", f"--orig_src_path_name={name}", "-Xcicc", "--orig_src_path_name", "-Xcicc", name]
    return flags


def _for_link(arguments: list[str], settings: Settings) -> list[str]:
    layout = settings.layout
    last = [f"-L{layout.cuda_home}/lib64/stubs"]
    if settings.policy.system_libraries:
        last += [f"-L{layout.sysroot}/usr/lib64", "-L/usr/lib/x86_64-linux-gnu"]
    if "-shared" not in arguments:
        # torch's libraries need a newer glibc than the sysroot's, and find it when the program runs.
        return [*arguments, *last, "-Wl,--allow-shlib-undefined"]
    first = [f"-L{settings.folder}/lib", f"-specs={settings.folder}/lib/no-rpath.specs"]
    # nvcc leaves the names of its temporary files among an object's symbols.
    return [*first, *arguments, *last, *(["-s"] if settings.for_wheel else [])]
