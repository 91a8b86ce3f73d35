"""Run a command, and measure its whole process tree."""

import os
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from torchmatrix.pipeline.building.compiler_cache import REMOTE

KINDS = ("preprocessor", "wrapper", "cudafe++", "cicc", "ptxas", "gcc")


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    seconds: float
    peak_bytes: int
    """The most memory that its processes held together."""
    output: str
    profile: dict[str, float] = field(default_factory=dict)
    """The CPU seconds of each kind of program. Like the memory it is sampled, so it lacks each one's last moment."""


def cost_of(argv: list, folder: Path, variables: dict[str, str] | None = None) -> Cost:
    started, peak, ended = time.monotonic(), [0], threading.Event()
    child = _start(argv, folder, variables)
    seen: dict[psutil.Process, tuple[str, float]] = {}

    def sample() -> None:
        while not ended.wait(0.1):
            with suppress(psutil.Error):
                tree = _tree(child)
                for each in tree:
                    # A process that is ending has no command line.
                    if argv := each.cmdline():
                        seen[each] = _kind(argv), sum(each.cpu_times()[:2])
                peak.append(sum(each.memory_info().rss for each in tree))

    (sampler := threading.Thread(target=sample, daemon=True)).start()
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    ended.set()
    seconds = round(time.monotonic() - started, 2)
    sampler.join()
    if status:
        sys.exit(f"{' '.join(map(str, argv))} failed in {folder}:\n{output[-4000:]}")
    total = round(usage.ru_utime + usage.ru_stime, 2)
    profile = {kind: round(sum(used for each, used in seen.values() if each == kind), 1) for kind in KINDS}
    return Cost(total, seconds, max(peak), output, profile | {"the rest": round(total - sum(profile.values()), 1)})


def _kind(argv: list[str]) -> str:
    program = os.path.basename(argv[0])
    if program in ("cc1", "cc1plus"):
        return "preprocessor" if "-E" in argv else "gcc"
    return "wrapper" if "compiler.main" in argv else program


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
