"""The connection to a Dask scheduler. Once it is made, nothing that befalls the cluster can fail a build."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from torchmatrix.cluster.address import NEEDS_TLS, is_trusted
from torchmatrix.cluster.worker import Compilers, Made, run_step
from torchmatrix.errors import BadInput, MachineLacks

if TYPE_CHECKING:
    from distributed import Client

_PATIENCE = 10
"""The seconds within which a scheduler must answer."""
_FAULTS = 3
"""After this many errors in a row, the workers are taken to be unfit, and are sent nothing more."""


class Cluster:
    def __init__(self, client: "Client", warn: Callable[[str], None]) -> None:
        self._client, self._warn = client, warn
        self._workers: dict[str, int] = {}
        self._running = self._faults = 0
        self._warnings: set[str] = set()
        self._changed = threading.Condition()

    @property
    def threads(self) -> int:
        """The steps that the workers can run at once."""
        return sum(self._workers.values()) if self._faults < _FAULTS else 0

    def count_workers(self) -> None:
        try:
            found: dict[str, int] = self._client.nthreads(callback_timeout=_PATIENCE)
        # Dask raises many kinds of error for a scheduler that has gone.
        except Exception:
            found = {}
        trusted = {address: threads for address, threads in found.items() if is_trusted(address)}
        if len(trusted) < len(found):
            self._warn_once("workers on other machines that do not use TLS are left out")
        if not trusted:
            self._warn_once("the cluster has no worker that answers; steps run on this machine until it has")
        with self._changed:
            self._workers = trusted
            self._changed.notify_all()

    @contextmanager
    def turn(self) -> Iterator[bool]:
        """Wait a moment for a free worker, and say whether there is one. It counts as taken within the block."""
        with self._changed:
            self._changed.wait_for(lambda: self._running < self.threads or not self.threads, timeout=0.5)
            is_free = self._running < self.threads
            self._running += is_free
        try:
            yield is_free
        finally:
            with self._changed:
                self._running -= is_free
                self._changed.notify(is_free)

    def run(self, compilers: Compilers, packed: bytes) -> Made | None:
        """If its worker dies, Dask gives the step to another. Returns None once none of them is left."""
        workers = set(self._workers)
        try:
            future = self._client.submit(run_step, compilers, packed, workers=sorted(workers), pure=False)
            finished = threading.Event()
            future.add_done_callback(lambda _: finished.set())
            while not finished.wait(1):
                if workers.isdisjoint(self._workers):
                    return None
            made: Made = future.result(_PATIENCE)
        except CancelledError:
            return None
        except Exception as error:
            self._faults += 1
            self._warn_once(f"a step ran on this machine, because the cluster could not run it: {error}")
            return None
        self._faults = 0
        return made

    def _warn_once(self, text: str) -> None:
        if text not in self._warnings:
            self._warnings.add(text)
            self._warn(text)


@contextmanager
def connect(address: str, warn: Callable[[str], None]) -> Iterator[Cluster]:
    client, ended = _client(address), threading.Event()
    try:
        # A scheduler that is reached over loopback, as through a tunnel, may still listen to the whole network.
        if not is_trusted(own := client.scheduler_info()["address"]):
            raise BadInput(f"the scheduler is open to anyone who can reach {own}", NEEDS_TLS, place="--cluster")
        cluster = Cluster(client, warn)
        cluster.count_workers()

        def keep_count() -> None:
            while not ended.wait(1):
                cluster.count_workers()

        counter = threading.Thread(target=keep_count, daemon=True)
        counter.start()
        try:
            yield cluster
        finally:
            ended.set()
            counter.join(1)
    finally:
        with suppress(Exception):
            client.close(timeout=2)


def _client(address: str) -> "Client":
    try:
        from distributed import Client
    except ImportError:
        fix = "Install the tool with its `cluster` extra."
        raise MachineLacks("Dask is not installed", fix, place="--cluster") from None
    # Dask would print a traceback for each message to a scheduler that has gone.
    for name in ("distributed", "tornado"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        return Client(address, timeout=_PATIENCE, set_as_default=False, direct_to_workers=False)
    except (OSError, TypeError, ValueError) as error:
        fix = "Check that the scheduler runs at that address."
        if address.startswith("tls"):
            fix += " Name your certificates in Dask's settings, under `distributed.comm.tls`."
        raise MachineLacks(f"cannot reach the scheduler: {error}", fix, place="--cluster") from error
