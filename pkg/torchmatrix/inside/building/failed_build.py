"""A shell in the workspace of a build that has failed."""

from __future__ import annotations

import os
import shlex
from dataclasses import dataclass

from ..shared.building import FailedBuildRequest
from ..shared.messages import Message, read_message, write_message
from .shell import run_attached

_FILE = "backend.json"


@dataclass(frozen=True)
class Backend(Message):
    """How the project's backend was last started."""

    argv: list[str]
    folder: str
    variables: dict[str, str]

    def remember(self, work: str) -> None:
        write_message(os.path.join(work, _FILE), self)


def main(request: FailedBuildRequest, work: str) -> int:
    backend: Backend = read_message(os.path.join(work, _FILE))
    rebuild = os.path.join(work, "toolchain/bin/rebuild")
    with open(rebuild, "w", encoding="utf-8") as file:
        file.write(f"#!/bin/sh\ncd {shlex.quote(backend.folder)} && exec {' '.join(map(shlex.quote, backend.argv))}\n")
    os.chmod(rebuild, 0o755)
    os.chdir(backend.folder)
    return run_attached([], request.prompt, {**backend.variables, "TERM": request.terminal}, work)
