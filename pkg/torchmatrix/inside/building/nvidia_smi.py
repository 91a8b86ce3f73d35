"""Stands in for nvidia-smi, for a build script that asks it which GPU there is."""

from __future__ import annotations

import re
import sys

from .activate import version_of
from .attempt import Attempt, ledger_of
from .setup_shims import GPU_PRESENT, capability_note, reported_gpu


def main(attempt: Attempt, work: str, *arguments: str) -> int:
    ledger, gpu = ledger_of(work), reported_gpu(attempt.toolchain.policy.targets)
    known = {"compute_cap": f"{gpu.major}.{gpu.minor}", "name": gpu.name, "gpu_name": gpu.name, "index": "0"}
    known["count"] = "1"
    asked = re.findall(r"--query-gpu[=\0]([^\0]*)", "\0".join(arguments))
    fields = [field.strip() for value in asked for field in value.split(",")]
    if fields:
        if not any("noheader" in word for word in arguments):
            print(", ".join(fields))
        print(", ".join(known.get(field, "[N/A]") for field in fields))
    elif arguments in (("-L",), ("--list-gpus",)):
        print(f"GPU 0: {gpu.name}")
    elif not arguments:
        cuda = version_of(attempt.toolchain.layout, "nvcc").rpartition(".")[0]
        print(f"| NVIDIA-SMI    CUDA Version: {cuda} |\n| 0  {gpu.name} |")
    else:
        print(f"nvidia-smi: torchmatrix's stand-in cannot answer `{' '.join(arguments)}`", file=sys.stderr)
        return 2
    ledger.adjust(*(("capability", capability_note(gpu)) if "compute_cap" in fields else ("gpu", GPU_PRESENT)))
    return 0
