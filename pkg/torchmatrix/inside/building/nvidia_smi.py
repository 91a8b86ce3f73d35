"""Stands in for nvidia-smi, for a build script that asks it which GPU there is."""

from __future__ import annotations

import os
import sys
from typing import Any

from ..compiler.call.command import take_option
from ..compiler.ledger import Ledger
from ..shared.layout import Layout
from .activate import version_of
from .setup_shims import GPU_PRESENT, capability_note, reported_gpu


def main(job: dict[str, Any], *arguments: str) -> int:
    ledger, gpu = Ledger(os.path.join(job["work"], "toolchain")), reported_gpu(job["policy"]["targets"])
    known = {"compute_cap": f"{gpu.major}.{gpu.minor}", "name": gpu.name, "gpu_name": gpu.name, "index": "0"}
    known["count"] = "1"
    fields = [field.strip() for value in take_option(arguments, ("--query-gpu",))[0] for field in value.split(",")]
    if fields:
        if not any("noheader" in word for word in arguments):
            print(", ".join(fields))
        print(", ".join(known.get(field, "[N/A]") for field in fields))
    elif arguments in (("-L",), ("--list-gpus",)):
        print(f"GPU 0: {gpu.name}")
    elif not arguments:
        cuda = version_of(Layout(**job["layout"]), "nvcc").rpartition(".")[0]
        print(f"| NVIDIA-SMI    CUDA Version: {cuda} |\n| 0  {gpu.name} |")
    else:
        print(f"nvidia-smi: torchmatrix's stand-in cannot answer `{' '.join(arguments)}`", file=sys.stderr)
        return 2
    ledger.adjust(*(("capability", capability_note(gpu)) if "compute_cap" in fields else ("gpu", GPU_PRESENT)))
    return 0
