"""Whole projects from an empty compiler cache, with every kernel compared."""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from builds_suite.bench import Bench, Row, build_report, record_in
from builds_suite.clock import cost_of
from torchmatrix.wheels.kernels import DATA, code_differences, wheel_code

REPOSITORY = Path(__file__).parents[2]
OPS = "torchmatrix-ops"
HEAVY = "gsplat==1.5.3"
SECOND_TORCH = "2.5.1"
_WORKERS, _HOST_CORES = (16, 64), 8
"""What the prediction assumes."""


def cold(bench: Bench, release: str) -> list[Row]:
    name, keys = release.partition("==")[0], {"project": f"pypi:{release}"}
    plain = bench.once(name, "plain", lambda: bench.build(bench.project(name, "plain", keys), "--plain"))
    bench.forget(name)
    ours = bench.build(folder := bench.project(name, "fast", keys))
    stock, fast = (wheel_code(record_in(each)["wheel"]) for each in (folder.with_name("plain"), folder))
    kernels = sum(len(copies) for (_, _, kernel), copies in stock.items() if kernel != DATA)
    differences = code_differences(stock, fast)
    faults = differences if kernels else ["there were no kernels to compare"]
    memory = f"peak memory {plain.peak_bytes / 2**30:.1f} GiB stock, {ours.peak_bytes / 2**30:.1f} GiB ours"
    note = f"{len(faults)} of {kernels:,} kernels differ; {memory}"
    note += "; the stock build may be from an earlier run" if bench.reuse_plain else ""
    builds = {"plain": build_report(folder.with_name("plain"), plain), "fast": build_report(folder, ours)}
    report = {
        "name": name,
        "plain_is_from_an_earlier_run": bench.reuse_plain,
        "speedup": round(builds["plain"]["compile_cpu_seconds"] / builds["fast"]["compile_cpu_seconds"], 2),
        "kernels": kernels,
        "differences": differences,
        "builds": builds,
    }
    case = f"{release}, cold, {len(bench.archs)} archs"
    return [Row(case, plain.cpu_seconds, ours.cpu_seconds, 1.5, note, faults, ours.profile, report)]


def heavy(bench: Bench) -> list[Row]:
    return [replace(row, case=f"{HEAVY}, cold, one arch", target=None) for row in cold(bench.with_one_arch(), HEAVY)]


def cluster(bench: Bench) -> list[Row]:
    """What leaves the host. Workers that do not exist here can only be predicted."""
    bench, name = bench.with_one_arch(), HEAVY.partition("==")[0]
    # One file at a time always finds an idle worker, so no step stays on the host for lack of one.
    folder = bench.project(name, "cluster", {"project": f"pypi:{HEAVY}", "build": {"env": {"MAX_JOBS": "1"}}})
    bench.forget(name)
    with _workers(folder) as address:
        host = bench.build(folder, "--cluster", address)
    steps, remote, sent = re.search(r"ran (\d+) steps in ([\d,]+) CPU s, for ([\d.,]+) MB", host.output).groups()
    remote, record = float(remote.replace(",", "")), record_in(folder)
    total = host.cpu_seconds + remote
    note = f"{remote / total:.0%} of the work left the host, in {steps} steps and {sent} MB"
    local = list(folder.with_name("fast").glob("dist/*/*/build.json")) and record_in(folder.with_name("fast"))
    if local:
        # With one arch, the steps of a file follow each other, so no cluster is done before its slowest file.
        slowest = max(file["cpu_seconds"] for file in local["files"])
        gains = (total / max(host.cpu_seconds / _HOST_CORES, slowest, remote / workers) for workers in _WORKERS)
        predicted = " and ".join(f"{gain:.1f}x with {workers}" for gain, workers in zip(gains, _WORKERS, strict=True))
        note += f"; the slowest file takes {slowest:.0f} s; predicted over one core: {predicted} workers"
    faults = ["its bytes are not a local build's"] if local and local["sha256"] != record["sha256"] else []
    return [Row(f"{HEAVY} on a cluster, the host's share", None, host.cpu_seconds, None, note, faults)]


def second_torch(bench: Bench) -> list[Row]:
    keys = {"project": str(REPOSITORY), "subdirectory": "pkg/ops"}
    bench.forget(OPS)
    bench.build(bench.project(OPS, "first-torch", keys))
    second = bench.build(folder := bench.project(OPS, "second-torch", keys, [{"torch": SECOND_TORCH}]))
    files = [file for file in record_in(folder)["files"] if file["file"].endswith(".cu")]
    again = [file["file"] for file in files if "cached" not in file["how"]]
    faults = [f"{file} was compiled again" for file in again] if files else ["no kernels"]
    note = f"{len(again)} of {len(files)} kernel files compiled again"
    report = {"kernel_files": len(files), "compiled_again": again}
    return [Row("pkg/ops, a second torch", None, second.cpu_seconds, None, note, faults, report=report)]


@contextmanager
def _workers(folder: Path) -> Iterator[str]:
    """A scheduler and a worker on loopback."""
    dask, file = [sys.executable, "-m", "dask"], folder.with_name("scheduler.json")
    file.unlink(missing_ok=True)
    common = ["--scheduler-file", file, "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [["scheduler", "--port", "0"], ["worker", "--nthreads", "3", "--no-nanny"]]
    started = [subprocess.Popen([*dask, *each, *common], stderr=subprocess.DEVNULL) for each in commands]
    try:
        ready = "import distributed, sys; c = distributed.Client(scheduler_file=sys.argv[1]); c.wait_for_workers(1, 60)"
        said = cost_of([sys.executable, "-c", f"{ready}; print(c.scheduler.address)", file], folder).output
        yield re.search(r"tcp://\S+", said)[0]
    finally:
        for each in started:
            each.kill()
            each.wait()
