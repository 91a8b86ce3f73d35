"""Run a command under compute-sanitizer's memcheck."""

from __future__ import annotations

import os
import re
import shutil
import subprocess

LACKING = "compute-sanitizer was not found"
FIX = "Put it on PATH. It comes with CUDA 11.0 and later, and is cuda-sanitizer-api on conda-forge."
# With torch's own allocator, a write past a tensor lands in a block that the sanitizer knows as valid.
VARIABLES = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
_SUMMARY = re.compile(r"^========= ERROR SUMMARY: ([0-9]+) error", re.MULTILINE)


def find_sanitizer() -> str | None:
    homes = filter(None, [os.environ.get("CUDA_HOME"), "/usr/local/cuda"])
    folders = [os.environ.get("PATH", ""), *(f"{home}/bin" for home in homes)]
    return shutil.which("compute-sanitizer", path=os.pathsep.join(folders))


def under_sanitizer(program: str, argv: list[str]) -> list[str]:
    # torch calls CUDA functions that it expects to fail, so those errors say nothing about the wheel.
    options = ["--tool", "memcheck", "--target-processes", "all", "--error-exitcode", "86", "--report-api-errors", "no"]
    if "--require-cuda-init" in subprocess.run([program, "--help"], capture_output=True, text=True).stdout:
        options += ["--require-cuda-init", "no"]
    return [program, *options, *argv]


def sanitizer_errors(output: str) -> int | None:
    """None if it never came to a summary."""
    counts = _SUMMARY.findall(output)
    return sum(map(int, counts)) if counts else None
