"""What old build scripts get wrong, archs aside."""

from __future__ import annotations

import os
import re
import shutil
from typing import Callable, List, Tuple

from ..call import flags
from ..call.command import Command, Option
from ..call.includes import may_need_torchs_standard
from ..settings import Settings
from .libtorch import keep_torch_cuda

Mended = Tuple[List[str], List[str]]
"""The arguments, and a note for each change."""

CUDA_MOVED = "a hard-coded /usr/local/cuda became this combination's toolkit"
USUAL_TOOLKIT = "usual-cuda"
"""The name, in the wrapper's folder, that takes the place of /usr/local/cuda in a project's scripts."""
PACKAGE_FOLDER = "TORCHMATRIX_PACKAGE_FOLDER"
"""The variable in which a build names the folder of its setup.py."""

_STANDARD = re.compile(r"(?<![\w-])(--?std[= ](?:c|gnu)\+\+)(\w+)")
_YEARS = {"98": 0, "03": 3, "0x": 11, "1y": 14, "1z": 17, "2a": 20, "2b": 23, "2c": 26}
_SYSTEM_HEADERS = ("/usr/include", "/usr/include/x86_64-linux-gnu")
_ABI = re.compile(r"_GLIBCXX_USE_CXX11_ABI=([01])")
_NATIVE = re.compile(r"-m(arch|tune|cpu)=native")
_USUAL_CUDA = re.compile(r"(?:^|(?<=[=,: ])|(?<=^-[IL])|(?<=^-isystem))/usr/local/cuda(?:-[0-9.]+)?(?=[/,: ]|$)")


def mend(command: Command, settings: Settings) -> tuple[Command, list[list[str]]]:
    """The mended command, and the kind and text of each adjustment."""
    adjustments = [["compiler", note] for note in _other_host_compilers(command, settings)]
    for kind, repair in _REPAIRS.items():
        if kind in settings.policy.mend or kind in settings.policy.old_code:
            arguments, notes = repair(command, settings)
            command = command.with_arguments(arguments)
            adjustments += [[kind, note] for note in dict.fromkeys(notes)]
    return command, adjustments


def relocate_cuda(text: str, cuda_home: str) -> str:
    """A path in the toolkit's usual place, moved to the toolkit in use."""
    moved = _USUAL_CUDA.sub(lambda _: cuda_home, text)
    return moved.replace(f"{cuda_home}/targets/x86_64-linux", cuda_home) if moved != text else text


def _other_host_compilers(command: Command, settings: Settings) -> list[str]:
    """`portable` replaces them in any case: the cache and the platform tag count on the combination's."""
    named = command.values(flags.HOST_COMPILER)
    return [
        f"the hard-coded -ccbin {name} became this combination's g++"
        for name in named
        if not (shutil.which(name) or name).startswith((settings.folder, settings.layout.compilers))
    ]


def _standard(command: Command, settings: Settings) -> Mended:
    arguments = list(command.arguments)
    lowest = settings.policy.cxx_min
    if lowest is None or not command.uses_torch:
        return arguments, []
    notes = []

    def raised(match: re.Match[str]) -> str:
        year = _YEARS.get(match.group(2), int(match.group(2)) if match.group(2).isdigit() else 99)
        if year >= lowest:
            return match.group(0)
        notes.append(f"{match.group(0)} became {match.group(1)}{lowest}, which this torch's headers need")
        return f"{match.group(1)}{lowest}"

    # nvcc also takes the value as a word of its own.
    spelt = (["=".join(option.words)] if option.flag == flags.STANDARD else option.words for option in command.options)
    joined = [word for words in spelt for word in words]
    is_cxx = any(not source.endswith(".c") for source in command.sources)
    if is_cxx and lowest > (17 if settings.gcc >= 11 else 14) and not any(map(_STANDARD.search, joined)):
        return [*arguments, f"-std=c++{lowest}"], [f"-std=c++{lowest} was added, which this torch's headers need"]
    mended = [_STANDARD.sub(raised, word) for word in joined]
    # Kernels that keep clear of torch keep their standard, and so their place in the cache across torch versions.
    return (mended, notes) if notes and may_need_torchs_standard(command) else (arguments, [])


def _march(command: Command, settings: Settings) -> Mended:
    arguments = list(command.arguments)
    found = [match.group(0) for word in arguments for match in _NATIVE.finditer(word)]
    portable = [
        _NATIVE.sub(lambda match: "-march=x86-64" if match.group(1) == "arch" else "-mtune=generic", word)
        for word in arguments
    ]
    return portable, [f"{flag} was dropped, so that the binary runs on other processors" for flag in found]


def _system_include(command: Command, settings: Settings) -> Mended:
    def names_system_headers(option: Option) -> bool:
        if option.flag == flags.FOR_HOST_COMPILER:
            handed_on = command.with_arguments(option.words).for_host_compiler.options
            return len(handed_on) == 1 and names_system_headers(handed_on[0])
        is_include = option.flag in (flags.INCLUDE, flags.SYSTEM_INCLUDE)
        return is_include and os.path.normpath(option.value) in _SYSTEM_HEADERS

    kept = command.filtered(lambda option: not names_system_headers(option)).arguments
    note = "/usr/include was taken off the include path, where it hides the toolchain's own headers"
    return kept, [note] if kept != command.arguments else []


def _cuda_path(command: Command, settings: Settings) -> Mended:
    arguments = list(command.arguments)
    usual = f"{settings.folder}/{USUAL_TOOLKIT}"
    moved = [relocate_cuda(word.replace(usual, "/usr/local/cuda"), settings.layout.cuda_home) for word in arguments]
    was_called_there = os.environ.get("TORCHMATRIX_CALLED_AS", "").startswith(usual)
    return moved, [CUDA_MOVED] if moved != arguments or was_called_there else []


def _cxx11_abi(command: Command, settings: Settings) -> Mended:
    """A library that is compiled for the other ABI of libstdc++ links, and then lacks symbols when it is imported."""
    arguments = list(command.arguments)
    named = [match[1] for word in arguments for match in _ABI.finditer(word)]
    folders = (folder for folder in command.values(*flags.INCLUDE_FOLDERS) if folder.endswith("torch/include"))
    library = os.path.join(next(folders, ""), "../lib/libc10.so")
    if not named or not os.path.isabs(library) or not os.path.isfile(library):
        return arguments, []
    with open(library, "rb") as file:
        # Only c10's own symbols tell: with either ABI, it holds parts of libstdc++ that have the new one.
        torchs = "1" if re.search(rb"_ZN3c10\w+St7__cxx11", file.read()) else "0"
    if named[-1] == torchs:
        return arguments, []
    mended = [_ABI.sub(f"_GLIBCXX_USE_CXX11_ABI={torchs}", word) for word in arguments]
    return mended, [settings.policy.old_code["cxx11-abi"]]


def _relative_include(command: Command, settings: Settings) -> Mended:
    """torch once compiled in setup.py's folder; ninja does so in build/. Coming last, these hide no other -I folder."""
    package = os.environ.get(PACKAGE_FOLDER)
    if not package or not command.sources or not os.path.basename(os.getcwd()).startswith("temp."):
        return list(command.arguments), []
    relative = [folder for folder in dict.fromkeys(command.values(flags.INCLUDE)) if not os.path.isabs(folder)]
    found = [folder for folder in relative if os.path.isdir(os.path.join(package, folder))]
    added = ["-I" + os.path.normpath(os.path.join(package, folder)) for folder in found]
    return [*command.arguments, *added], [f"-I{folder} is looked for from setup.py's folder too" for folder in found]


_REPAIRS: dict[str, Callable[[Command, Settings], Mended]] = {
    "libtorch-cuda": keep_torch_cuda,
    "std": _standard,
    "march": _march,
    "system_include": _system_include,
    "cuda_path": _cuda_path,
    "relative_include": _relative_include,
    "cxx11-abi": _cxx11_abi,
}
