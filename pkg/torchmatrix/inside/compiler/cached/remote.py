"""Hand a step to the cluster, through the host. Whatever goes wrong there, the caller runs the step itself."""

from __future__ import annotations

import os
import socket
from contextlib import suppress
from pathlib import Path

from ...shared import remote
from ...shared.cache_entries import Entry
from ..settings import Settings
from .dryrun import Plan, Step
from .request import wants_debug

# The rest of the build's variables may hold secrets, and no step reads them.
_VARIABLES = ("CICC_PATH", "NVVMIR_LIBRARY_DIR", "SOURCE_DATE_EPOCH", "LANG", "TZ", "GLIBC_TUNABLES")


class Busy(Exception):
    """Every worker has a step already."""


def is_worth_sending(step: Step) -> bool:
    """fatbinary and the assembler do little, and debug information names the folder that it was made in."""
    return step.program != "fatbinary" and not step.is_assembly and not wants_debug(step.argv)


def run_remotely(step: Step, plan: Plan, settings: Settings) -> Entry | None:
    """The step's messages and outputs, or None if no worker made them. Raises Busy."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as host:
        host.connect(settings.cluster)
        answer = host.recv(1)
        if answer == remote.BUSY:
            raise Busy
        if answer == remote.GO:
            host.sendall(_packed(step, plan, settings))
            host.shutdown(socket.SHUT_WR)
            with host.makefile("rb") as stream:
                return remote.unpack_result(stream.read())
    return None


def _packed(step: Step, plan: Plan, settings: Settings) -> bytes:
    def anywhere(text: str) -> str:
        text = text.replace(os.path.dirname(plan.object_file), remote.SCRATCH)
        return text.replace(settings.layout.compilers, remote.COMPILERS).replace(settings.layout.cuda_home, remote.CUDA)

    variables = {name: anywhere(plan.variables[name]) for name in _VARIABLES if name in plan.variables}
    sent = remote.RemoteStep(list(map(anywhere, step.argv)), variables, list(map(os.path.basename, step.outputs)))
    return remote.pack_step(sent, {os.path.basename(file): Path(file).read_bytes() for file in step.inputs})
