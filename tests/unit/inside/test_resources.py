import os

import pytest

from torchmatrix.inside.shared.resources import Resources, usable_resources

GIB = 2**30


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"proc/self/cgroup": "0::/", "sys/fs/cgroup/cpu.max": "max 100000", "sys/fs/cgroup/memory.max": "max"},
            (64, 100),
        ),
        ({"proc/self/cgroup": "0::/", "sys/fs/cgroup/cpu.max": "250000 100000"}, (3, 100)),
        ({"proc/self/cgroup": "0::/job/step", "sys/fs/cgroup/job/memory.max": str(8 * GIB)}, (64, 8)),
        (
            {
                "proc/self/cgroup": "3:cpu,cpuacct:/docker/a\n2:memory:/docker/a",
                "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "400000",
                "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000",
                "sys/fs/cgroup/memory/memory.limit_in_bytes": str(6 * GIB),
            },
            (4, 6),
        ),
    ],
    ids=["no limit", "cores", "memory of a parent group", "version 1 in a container"],
)
def test_the_limits_of_a_container_count(tmp_path, monkeypatch, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    for name, text in {"proc/meminfo": f"MemTotal: 1 kB\nMemAvailable: {100 * 2**20} kB", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert usable_resources(tmp_path) == Resources(expected[0], expected[1] * GIB)


@pytest.mark.parametrize(("cores", "gibibytes", "jobs"), [(64, 16, 5), (4, 100, 4), (8, 1, 1)])
def test_jobs_are_bounded_by_cores_and_by_memory(cores, gibibytes, jobs):
    assert Resources(cores, gibibytes * GIB).jobs == jobs
