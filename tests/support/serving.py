"""Web servers on loopback."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def running(handler):
    """Yields the server, with its address as `url`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def serving(folder, login=None):
    """`login` is the Authorization header that every request must have."""

    class Files(SimpleHTTPRequestHandler):
        def send_head(self):
            self.server.requests.append(self.path)
            return super().send_head() if login in (None, self.headers["Authorization"]) else self.send_error(401)

        def log_message(self, *_):
            pass

    return running(partial(Files, directory=folder))
