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
_CRASHED = "========= Error: process didn't terminate successfully"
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


def complaint(output: str) -> str | None:
    """What the sanitizer's output says went wrong, if anything.

    Its exit code is not enough: that can be 0 when the program crashed, or when the sanitizer never attached.
    """
    counts = _SUMMARY.findall(output)
    errors = sum(map(int, counts))
    if errors:
        return f"compute-sanitizer found {errors} error{'s' * (errors != 1)}"
    if not counts or _CRASHED in output:
        return "compute-sanitizer did not finish its check: the tests crashed under it, or never used the GPU"
    return None
