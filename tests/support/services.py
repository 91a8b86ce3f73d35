"""Real servers on loopback, each started for a test and stopped after it."""

import socket
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

from support.programs import installed


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not come to pass"
        time.sleep(0.1)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def http_server(handler):
    """Yields its URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def _running(argv):
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            yield server
        finally:
            server.terminate()


@contextmanager
def image_registry(folder):
    """Yields its host and port."""
    port = free_port()
    config = folder / "registry.yaml"
    config.write_text(
        f"version: 0.1\nstorage: {{filesystem: {{rootdirectory: {folder}}}}}\nhttp: {{addr: '127.0.0.1:{port}'}}\n"
    )
    with _running([installed("docker-registry"), "serve", config]):
        wait_until(lambda: _listens(port))
        yield f"127.0.0.1:{port}"


@contextmanager
def docker_daemon():
    """Another daemon, with no image. Yields its DOCKER_HOST and its process."""
    # A short path, since sockets lie in it.
    with tempfile.TemporaryDirectory(prefix="d", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        host = f"unix://{folder}/socket"
        places = [f"--data-root={folder}/data", f"--exec-root={folder}/run", f"--pidfile={folder}/pid", "--host", host]
        names = [f"--containerd-namespace=n{folder.name}n", f"--containerd-plugins-namespace=p{folder.name}p"]
        no_bridge = ["--bridge=none", "--iptables=false", "--ip6tables=false", "--ip-forward=false"]
        argv = [installed("dockerd"), *places, *(name.replace("_", "u") for name in names), *no_bridge]
        with _running([*argv, "--shutdown-timeout=1"]) as daemon:
            wait_until(lambda: not subprocess.run(["docker", "-H", host, "info"], capture_output=True).returncode)
            yield host, daemon
        subprocess.run(["umount", "--quiet", folder / "run/netns/default"], capture_output=True)
