"""Let one build's compiler wrappers use a cluster."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from torchmatrix.cluster.relay import open_relay
from torchmatrix.cluster.scheduler import Cluster
from torchmatrix.cluster.worker import Compilers
from torchmatrix.inside.shared.building import Toolchain
from torchmatrix.inside.shared.resources import usable_resources
from torchmatrix.matrix.lockfile import Pins
from torchmatrix.pipeline.progress import Task

# A wrapper holds its file's parsed text while it waits, which is half of this for a file that includes all of torch.
_BYTES_PER_WAITING_FILE = 2**30


@contextmanager
def with_cluster(
    toolchain: Toolchain, cluster: Cluster | None, pins: Mapping[str, Pins], task: Task
) -> Iterator[Toolchain]:
    if cluster and "cuda" not in pins:
        task.warn("workers cannot fetch the CUDA toolkit that is installed here, so the cluster is not used")
    if cluster is None or "cuda" not in pins:
        yield toolchain
        return
    waiting = min(cluster.threads, usable_resources().memory // _BYTES_PER_WAITING_FILE)
    with open_relay(cluster, Compilers(pins["compilers"], pins["cuda"])) as relay:
        yield replace(toolchain, cluster=relay.socket, remote_jobs=waiting)
    task.log(f"torchmatrix: {relay.summary}")
    task.reporter.note(f"{task.name}: {relay.summary}")
