"""The stock build behind ccache and sccache, cold and then warm in a fresh checkout, beside ours."""

import os
import shlex
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import psutil

from builds_suite.bench import STOCK_WHEEL, Bench, Row
from builds_suite.clock import cost_of, cpu_seconds_of
from builds_suite.repeats import KEYS, NAME, RELEASE, first_build
from torchmatrix.host import process
from torchmatrix.packages.conda import conda_prefix
from torchmatrix.packages.pinning import remembered_pins
from torchmatrix.packages.recipe import CondaRequest


def caches(bench: Bench) -> list[Row]:
    _, cold = first_build(bench)
    warm = bench.build(bench.project(NAME, "warm", KEYS))
    rows = []
    for program in ("ccache", "sccache"):
        path = conda_prefix(program, remembered_pins(CondaRequest((program,)), {}), process.discard) / "bin" / program
        version = subprocess.check_output([path, "--version"], text=True).splitlines()[0].replace(" version", "")
        for state, theirs, ours in zip(("cold", "warm"), _twice(bench, path), (cold, warm), strict=True):
            rows.append(Row(f"against {version}, {state}", theirs, ours.cpu_seconds))
    return rows


def _twice(bench: Bench, program: Path) -> list[float]:
    folder = bench.project(NAME, program.name, KEYS)
    variables = bench.stock(folder)
    compiler = folder / "g++"
    compiler.write_text(f'#!/bin/sh\nexec {shlex.join([str(program), variables["CXX"]])} "$@"\n')
    compiler.chmod(0o755)
    variables |= {
        "CXX": str(compiler),
        "PYTORCH_NVCC": f"{program} {variables['CUDA_HOME']}/bin/nvcc",
        # torch has this switch for sccache, which does not know nvcc's flags for dependency files.
        "TORCH_EXTENSION_SKIP_NVCC_GEN_DEPENDENCIES": "1",
        f"{program.name.upper()}_DIR": str(folder / "cache"),
        "SCCACHE_SERVER_UDS": f"\\x00torchmatrix-bench-{os.getpid()}",
    }
    times = []
    for _ in range(2):
        with _server(program, variables) if program.name == "sccache" else nullcontext(lambda: 0) as servers_time:
            times.append(cost_of(STOCK_WHEEL, bench.checkout(RELEASE, folder), variables).cpu_seconds + servers_time())
    return times


@contextmanager
def _server(program: Path, variables: dict[str, str]) -> Iterator[Callable[[], float]]:
    """sccache compiles in its server. Started here, that is no daemon, and its time can be read."""
    settings = {"SCCACHE_START_SERVER": "1", "SCCACHE_NO_DAEMON": "1", "SCCACHE_IDLE_TIMEOUT": "0"}
    with subprocess.Popen([program], env=os.environ | variables | settings) as server:
        try:
            time.sleep(1)
            yield lambda: cpu_seconds_of(psutil.Process(server.pid))
        finally:
            server.kill()
