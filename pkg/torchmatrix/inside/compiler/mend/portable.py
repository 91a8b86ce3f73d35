"""The flags that make a binary run on other machines, and come out the same wherever it is built."""

from __future__ import annotations

import hashlib
import os
import re

from ..call import flags
from ..call.command import Command, Option
from ..settings import Settings

_TORCH_MACRO = re.compile(r"TORCH_|PYBIND11_|_GLIBCXX_|Py_|__CUDA_NO_")
_STRIP = re.compile(r"-s|-Wl,(?:-[sS]|--strip-(?:all|debug))")


def portable(command: Command, settings: Settings) -> Command:
    arguments = _without_interpreter_flags(list(command.arguments), settings)
    if command.tool == "nvcc":
        # A link goes back through the wrapper; a compile has all its flags already.
        host = f"{settings.folder}/bin/g++" if command.phase == "link" else settings.layout.tool("g++")
        arguments = ["-ccbin", host, *command.with_arguments(arguments).without(flags.HOST_COMPILER).arguments]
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
    # gcc would name some headers by where their links lead, which differs between engines.
    added = ["-fno-canonical-system-headers", *(f"-idirafter{folder}" for folder in last)]
    if settings.for_wheel and settings.gcc >= 8:
        added += [f"-ffile-prefix-map={folder}={name}" for folder, name in settings.path_names]
    added += ["-g"] if settings.policy.debug else []
    if command.tool != "nvcc":
        return added
    added = [f"-Xcompiler={flag}" for flag in added]
    # nvcc warns if it is given both.
    if settings.policy.debug and not command.has(flags.DEVICE_DEBUG):
        added.append("-lineinfo")
    if settings.for_wheel and len(command.sources) == 1 and int(settings.cuda.split(".")[0]) >= 12:
        # The names in an anonymous namespace hold a hash of the source's absolute path.
        name = "/" + public_name(command.sources[0], settings).lstrip("./")
        if re.fullmatch(r"[\w./+-]+", name):
            added += ["-Xcudafe", f"--orig_src_path_name={name}", "-Xcicc", "--orig_src_path_name", "-Xcicc", name]
        if command.makes_gpu_code and not command.is_finished_by_link:
            added += ["-include", _anchor(command, settings)]
    return added


def _anchor(command: Command, settings: Settings) -> str:
    """A header that gives the file an external symbol.

    Those names also hold a hash of the file's first such symbol, and without one of the time and the process id. The
    symbol differs with the project's macros and headers, since one source may be compiled several times for a library.
    """
    words = [*command.values(flags.DEFINE), *command.values(flags.UNDEFINE)]
    words += ["-D" + macro for macro in command.for_host_compiler.values(flags.DEFINE)]
    paths = [*command.values(flags.INCLUDE), *command.values(flags.PRE_INCLUDE)]
    words += [name for name in (public_name(path, settings) + "/" for path in paths) if name.startswith("./")]
    own = " ".join(word for word in words if not _TORCH_MACRO.match(word))
    name = "torchmatrix_anchor_" + hashlib.sha256(os.fsencode(own)).hexdigest()[:12]
    path = f"{settings.folder}/include/{name}.h"
    if not os.path.exists(path):
        with open(f"{path}.{os.getpid()}", "w") as file:
            # nvcc would not count a symbol that it knows to be weak.
            file.write(
                f'asm(".weak {name}");\nextern "C" {{ __attribute__((visibility("hidden"))) char {name} = 0; }}\n'
            )
        os.replace(file.name, path)
    return path


def _take_machine_folders(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The arguments without the library folders whose glibc would hide the sysroot's, and those folders.

    Debian's and Ubuntu's Python name such a folder in every link.
    """

    def holds_glibc(option: Option) -> bool:
        return option.flag == flags.LIBRARY_FOLDER and os.path.exists(f"{option.value}/libc.so.6")

    command = Command("g++", arguments)
    kept = command.filtered(lambda option: not holds_glibc(option))
    return kept.arguments, [option.value for option in command.options if holds_glibc(option)]


def _for_link(arguments: list[str], settings: Settings) -> list[str]:
    layout = settings.layout
    arguments, machines = _take_machine_folders(arguments)
    if settings.policy.debug:
        arguments = [word for word in arguments if not _STRIP.fullmatch(word)]
    if settings.policy.system_libraries:
        machines.append("/usr/lib/x86_64-linux-gnu")
    last = [f"-L{layout.cuda_home}/lib64/stubs", f"-L{settings.folder}/nvidia"]
    # Naming the sysroot puts it before LIBRARY_PATH too. gcc hands on a -Wl,-L after all the folders of its own.
    last += [f"-L{layout.sysroot}/usr/lib64", *(f"-Wl,-L{folder}" for folder in dict.fromkeys(machines))]
    # From glibc 2.34, threads need no flag, so projects and Pythons leave it out. The sysroot's glibc needs it.
    last.append("-pthread")
    if "-shared" not in arguments:
        # torch's libraries need a newer glibc than the sysroot's, and find it when the program runs.
        return [*arguments, *last, "-Wl,--allow-shlib-undefined"]
    first = [f"-L{settings.folder}/lib", f"-specs={settings.folder}/lib/no-rpath.specs"]
    # nvcc leaves the names of its temporary files among an object's symbols.
    return [*first, *arguments, *last, *(["-s"] if settings.is_stripped else [])]
