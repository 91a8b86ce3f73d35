"""torch's CUDA library registers itself when it is loaded. A program names none of its symbols, so linkers drop it."""

from __future__ import annotations

import re

from ..call.command import Command
from ..settings import Settings

_LIBRARY = re.compile(r"-ltorch_cuda|(?!-).*/libtorch_cuda\.so")


def keep_torch_cuda(command: Command, settings: Settings) -> tuple[list[str], list[str]]:
    """For a program alone: a Python module is loaded after torch."""
    words = list(command.arguments)
    is_program = command.phase == "link" and command.tool != "nvcc" and "-shared" not in words
    at = next((index for index, word in enumerate(words) if _LIBRARY.fullmatch(word)), None)
    if at is None or not is_program:
        return words, []
    if re.findall(r"--(no-)?as-needed", " ".join(words[:at]))[-1:] == ["no-"]:
        return words, []
    words[at : at + 1] = ["-Wl,--push-state,--no-as-needed", words[at], "-Wl,--pop-state"]
    return words, [settings.policy.old_code["libtorch-cuda"]]
