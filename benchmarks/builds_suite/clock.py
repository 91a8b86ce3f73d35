"""Run a command, and measure its whole process tree."""

import os
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from torchmatrix.pipeline.building.compiler_cache import REMOTE


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    seconds: float
    peak_bytes: int
    """The most memory that its processes held together, sampled four times a second."""
    output: str


def cost_of(argv: list, folder: Path, variables: dict[str, str] | None = None) -> Cost:
    started, peak, ended = time.monotonic(), [0], threading.Event()
    child = _start(argv, folder, variables)

    def sample() -> None:
        while not ended.wait(0.25):
            with suppress(psutil.Error):
                peak.append(sum(each.memory_info().rss for each in _tree(child)))

    threading.Thread(target=sample, daemon=True).start()
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    ended.set()
    if status:
        sys.exit(f"{' '.join(map(str, argv))} failed in {folder}:\n{output[-4000:]}")
    return Cost(round(usage.ru_utime + usage.ru_stime, 2), round(time.monotonic() - started, 2), max(peak), output)


def cpu_seconds_until(pattern: str, argv: list, folder: Path, variables: dict[str, str] | None = None) -> float:
    """The CPU time that it has used when it prints such a line. It then runs to its end."""
    with _start(argv, folder, variables) as child:
        for line in child.stdout:
            if re.search(pattern, line):
                used = sum(map(cpu_seconds_of, _tree(child)))
                child.stdout.read()
                return round(used, 2)
    sys.exit(f"{' '.join(map(str, argv))} never printed {pattern}")


def cpu_seconds_of(process: psutil.Process) -> float:
    """With its children that have ended."""
    with suppress(psutil.Error):
        return sum(process.cpu_times()[:4])
    return 0


def _start(argv: list, folder: Path, variables: dict[str, str] | None) -> subprocess.Popen:
    own = {name: value for name, value in os.environ.items() if name not in (REMOTE, "PYTHONDONTWRITEBYTECODE")}
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(argv, cwd=folder, env=own | (variables or {}), text=True, errors="replace", **streams)


def _tree(child: subprocess.Popen) -> list[psutil.Process]:
    return [top := psutil.Process(child.pid), *top.children(recursive=True)]
