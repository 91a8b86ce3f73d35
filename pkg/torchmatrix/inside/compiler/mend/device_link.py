"""Link relocatable device code, where a build compiles such code and hands it straight to the host's linker."""

from __future__ import annotations

import os
import subprocess

from ..call import flags
from ..call.command import Command
from ..ledger import Ledger
from ..settings import Settings

_RULE = "device-link"


def with_device_link(command: Command, settings: Settings, ledger: Ledger) -> Command:
    output = command.output
    if _RULE not in settings.policy.old_code or command.tool == "nvcc" or command.phase != "link" or not output:
        return command
    inputs = [file for file in command.static_inputs([]) if not os.path.basename(file).startswith("libcu")]
    relocatable = []
    for file in inputs:
        with open(file, "rb") as content:
            data = content.read()
        # These are in a device link's own output.
        if b"link.stub" in data or b"__cudaPrelinkedFatbins" in data:
            return command
        if b"__nv_relfatbin" in data:
            relocatable.append(file)
    if not relocatable:
        return command
    linked = f"{relocatable[0]}.dlink.o"
    argv = [f"{settings.folder}/cuda/bin/nvcc", "-dlink", "-Xcompiler=-fPIC", *relocatable, "-o", linked]
    # This goes through the wrapper as a call of its own, which gives it its archs and records its code.
    variables = {name: value for name, value in os.environ.items() if name != "TORCHMATRIX_WRAPPED"}
    if subprocess.run(argv, env=variables, check=False).returncode:
        return command
    ledger.adjust(_RULE, settings.policy.old_code[_RULE])
    runtime = (
        [] if "cudadevrt" in command.values(flags.LIBRARY) else [f"{settings.layout.cuda_home}/lib64/libcudadevrt.a"]
    )
    return command.with_arguments([linked, *command.arguments, *runtime])
