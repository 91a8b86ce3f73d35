"""A real Dask scheduler and its workers on loopback, each in a process group of its own."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

_DASK = [sys.executable, "-m", "dask"]
_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@dataclass
class DaskCluster:
    address: str
    scheduler: subprocess.Popen
    workers: list

    def compiling_worker(self):
        """A worker that is running a compiler at this moment, or None."""
        return next((each for each in self.workers if psutil.Process(each.pid).children()), None)


def kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def tls_settings(folder):
    """Dask's variables for mutual TLS, with a new certificate that is its own authority."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=cluster", "-days", "2"]
    subprocess.run([*request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    files = {"CA_FILE": certificate}
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        files |= {f"{role}__KEY": key, f"{role}__CERT": certificate}
    return {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(file) for name, file in files.items()}


@contextmanager
def dask_cluster(folder, workers, tls=None):
    started = []

    def start(name, *arguments):
        with (folder / f"{name}.log").open("w") as log:
            argv = [*_DASK, *arguments, *_LOOPBACK, "--protocol", "tls" if tls else "tcp"]
            variables = {**os.environ, **(tls or {}), "TMPDIR": str(folder)}
            started.append(subprocess.Popen(argv, env=variables, stdout=log, stderr=log, start_new_session=True))

    def await_line(name, text):
        while text not in (log := (folder / f"{name}.log").read_text()):
            assert all(each.poll() is None for each in started), log
            time.sleep(0.1)

    file = folder / "scheduler.json"
    try:
        start("scheduler", "scheduler", "--port", "0", "--scheduler-file", file)
        for number in range(workers):
            start(f"worker-{number}", "worker", "--scheduler-file", file, "--nthreads", "1", "--no-nanny")
        for number in range(workers):
            await_line(f"worker-{number}", "Registered to")
        yield DaskCluster(json.loads(file.read_text())["address"], started[0], started[1:])
    finally:
        for each in started:
            kill(each)
