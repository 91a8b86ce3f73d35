"""The cores and memory that this process may really use, and the compile jobs that they allow."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from pathlib import Path

# nvcc peaks near this on a file that includes all of torch.
_BYTES_PER_JOB = 3 * 2**30


@dataclass(frozen=True)
class Resources:
    cores: int
    memory: int

    @property
    def jobs(self) -> int:
        return max(1, min(self.cores, self.memory // _BYTES_PER_JOB))


def usable_resources(root: Path = Path("/")) -> Resources:
    cores = [float(len(os.sched_getaffinity(0)))]
    memory = [int(line.split()[1]) * 1024 for line in _lines(root / "proc/meminfo") if line.startswith("MemAvailable")]
    for group in _control_groups(root):
        quota = _words(group / "cpu.max") or _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        if len(quota) == 2 and quota[0].isdigit():
            cores.append(int(quota[0]) / int(quota[1]))
        limits = _words(group / "memory.max") + _words(group / "memory.limit_in_bytes")
        memory += [int(limit) for limit in limits if limit.isdigit()]
    return Resources(math.ceil(min(cores)), min(memory, default=_BYTES_PER_JOB))


def _control_groups(root: Path) -> list[Path]:
    """This process's groups and all their parents, in version 1 and 2: any of them can hold the limit."""
    groups = []
    for line in _lines(root / "proc/self/cgroup"):
        _, controllers, path = line.split(":", 2)
        inner = Path(path.lstrip("/"))
        for controller in controllers.split(","):
            groups += [root / "sys/fs/cgroup" / controller / part for part in (inner, *inner.parents)]
    return groups


def _lines(file: Path) -> list[str]:
    try:
        return file.read_text().splitlines()
    except OSError:
        return []


def _words(file: Path) -> list[str]:
    return " ".join(_lines(file)).split()
