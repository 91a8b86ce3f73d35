"""Pass the steps of one build from its compiler wrappers, which have only the standard library, to the cluster."""

import socketserver
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from torchmatrix.cluster.scheduler import Cluster
from torchmatrix.cluster.worker import Compilers
from torchmatrix.inside.shared import remote


@dataclass(frozen=True)
class _Sent:
    bytes: int
    cpu_seconds: float


@dataclass(frozen=True)
class Relay:
    socket: str
    sent: list[_Sent] = field(default_factory=list)

    @property
    def summary(self) -> str:
        seconds, size = sum(each.cpu_seconds for each in self.sent), sum(each.bytes for each in self.sent)
        return f"the cluster ran {len(self.sent)} steps in {seconds:.0f} CPU s, for {size / 1e6:.1f} MB sent"


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 1024


@contextmanager
def open_relay(cluster: Cluster, compilers: Compilers) -> Iterator[Relay]:
    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            # The wrapper is gone if the build was stopped.
            with suppress(OSError), cluster.turn() as is_free:
                self.wfile.write(remote.GO if is_free else remote.BUSY if cluster.threads else remote.NO_WORKERS)
                packed = self.rfile.read() if is_free else b""
                made = cluster.run(compilers, packed) if packed else None
                if made and made.result:
                    relay.sent.append(_Sent(len(packed), made.cpu_seconds))
                    self.wfile.write(made.result)

    # Only this user can enter the folder. It is not in the cache, whose path may be too long for a socket's.
    with tempfile.TemporaryDirectory(prefix="torchmatrix-") as folder, _Server(f"{folder}/relay", Handler) as server:
        relay = Relay(f"{folder}/relay")
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield relay
        finally:
            server.shutdown()
