"""What old build scripts get wrong, archs aside."""

from __future__ import annotations

import os
import re
from typing import Callable, List, Sequence, Tuple

from .command import Command
from .settings import Settings

Mended = Tuple[List[str], List[str]]
"""The arguments, and a note for each change."""

_STANDARD = re.compile(r"(?<![\w-])(--?std[= ](?:c|gnu)\+\+)(\w+)")
_YEARS = {"98": 0, "03": 3, "0x": 11, "1y": 14, "1z": 17, "2a": 20, "2b": 23, "2c": 26}
_NATIVE = re.compile(r"-m(arch|tune|cpu)=native")
_USUAL_CUDA = re.compile(r"(?:^|(?<=[=,: ])|(?<=^-[IL])|(?<=^-isystem))/usr/local/cuda(?:-[0-9.]+)?(?=[/,: ]|$)")


def mend(command: Command, settings: Settings) -> tuple[Command, list[list[str]]]:
    """The mended command, and the kind and text of each adjustment."""
    arguments, adjustments = list(command.arguments), []
    for kind, repair in _REPAIRS.items():
        if kind in settings.policy.mend:
            arguments, notes = repair(arguments, settings)
            adjustments += [[kind, note] for note in dict.fromkeys(notes)]
    return command.with_arguments(arguments), adjustments


def relocate_cuda(text: str, cuda_home: str) -> str:
    """A path in the toolkit's usual place, moved to the toolkit in use."""
    moved = _USUAL_CUDA.sub(lambda _: cuda_home, text)
    return moved.replace(f"{cuda_home}/targets/x86_64-linux", cuda_home) if moved != text else text


def _standard(arguments: Sequence[str], settings: Settings) -> Mended:
    lowest = settings.policy.cxx_min
    if lowest is None or not any("torch/include" in word for word in arguments):
        return list(arguments), []
    notes = []

    def raised(match: re.Match[str]) -> str:
        year = _YEARS.get(match.group(2), int(match.group(2)) if match.group(2).isdigit() else 99)
        if year >= lowest:
            return match.group(0)
        notes.append(f"{match.group(0)} became {match.group(1)}{lowest}, which this torch's headers need")
        return f"{match.group(1)}{lowest}"

    # nvcc also takes the value as a word of its own.
    joined = re.sub(r"(^|\0)(--?std)\0", r"\1\2=", "\0".join(arguments)).split("\0")
    return [_STANDARD.sub(raised, word) for word in joined], notes


def _march(arguments: Sequence[str], settings: Settings) -> Mended:
    found = [match.group(0) for word in arguments for match in _NATIVE.finditer(word)]
    portable = [
        _NATIVE.sub(lambda match: "-march=x86-64" if match.group(1) == "arch" else "-mtune=generic", word)
        for word in arguments
    ]
    return portable, [f"{flag} was dropped, so that the binary runs on other processors" for flag in found]


def _system_include(arguments: Sequence[str], settings: Settings) -> Mended:
    kept: list[str] = []
    for word in arguments:
        joined = re.fullmatch(r"(?:-isystem|-I)[= ]?(/.*)", word)
        if joined and os.path.normpath(joined.group(1)) == "/usr/include":
            continue
        if kept[-1:] in (["-isystem"], ["-I"]) and os.path.normpath(word) == "/usr/include":
            kept.pop()
        else:
            kept.append(word)
    note = "/usr/include was taken off the include path, where it hides the toolchain's own headers"
    return kept, [note] if len(kept) < len(arguments) else []


def _cuda_path(arguments: Sequence[str], settings: Settings) -> Mended:
    moved = [relocate_cuda(word, settings.layout.cuda_home) for word in arguments]
    return moved, ["a hard-coded /usr/local/cuda became this combination's toolkit"] if moved != arguments else []


_REPAIRS: dict[str, Callable[[Sequence[str], Settings], Mended]] = {
    "std": _standard,
    "march": _march,
    "system_include": _system_include,
    "cuda_path": _cuda_path,
}
