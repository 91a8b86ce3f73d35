"""What the processes of one attempt at a package are told: its backend, and the stand-ins for git and nvidia-smi."""

from __future__ import annotations

import os
from dataclasses import dataclass

from ..compiler.ledger import Ledger
from ..shared.building import PackageBuild, Toolchain
from ..shared.messages import Message


@dataclass(frozen=True)
class Attempt(Message):
    toolchain: Toolchain
    package: PackageBuild
    setup_args: list[str]
    wheel_folder: str
    system_path: str
    """PATH without the stand-ins."""


def ledger_of(work: str) -> Ledger:
    return Ledger(os.path.join(work, "toolchain"))
