"""Find the GPU code that a command made. The audit refuses code that neither a command nor the toolkit supplied."""

from __future__ import annotations

import os
from typing import Iterable

from ..shared.fatbin import Entry, gpu_entries
from ..shared.targets import in_order
from .call.command import Command
from .mend import archs
from .settings import Settings


def made_code(command: Command, targets: list[str], settings: Settings) -> tuple[list[str], list[str]]:
    """The targets that its output is to hold, and the hashes of the GPU code that it does hold."""
    if not command.makes_gpu_code:
        return [], []
    entries = _entries(command.outputs)
    if command.phase == "link":
        copied = set(_entries(_static_inputs(command, settings)))
        entries = [entry for entry in entries if entry not in copied]
        if not command.sources or not any(entry.target.startswith("compute") for entry in entries):
            targets = archs.after_device_link(targets)
    return targets or in_order(entry.target for entry in entries), [entry.sha256 for entry in entries]


def toolkit_code(command: Command, settings: Settings) -> list[str]:
    """The hashes of what a link may take from the toolkit's static libraries, such as cuFFT's."""
    if command.phase != "link":
        return []

    def is_toolkits(file: str) -> bool:
        own = os.path.join(settings.layout.cuda_home, "lib64", os.path.basename(file))
        return os.path.exists(own) and os.path.samefile(file, own)

    return [entry.sha256 for entry in _entries(filter(is_toolkits, _static_inputs(command, settings)))]


def _static_inputs(command: Command, settings: Settings) -> list[str]:
    return command.static_inputs([f"{settings.layout.cuda_home}/lib64"])


def _entries(files: Iterable[str]) -> list[Entry]:
    return [entry for file in files if os.path.isfile(file) for entry in gpu_entries(file)]
