"""Downloads from servers on loopback that are slow, break off, redirect, or stand in for a proxy."""

from http.server import BaseHTTPRequestHandler

import pytest
from packaging.requirements import Requirement

from support.serving import running
from torchmatrix.errors import MachineLacks
from torchmatrix.host.download import NetworkError, download
from torchmatrix.index.remote import RemoteIndex


def answering(*answers):
    """Each request gets the next of these as it stands; None is silence."""
    left = list(answers)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests.append((self.path, self.headers))
            if (answer := left.pop(0)) is None:
                self.rfile.read()
            else:
                self.wfile.write(b"HTTP/1.0 " + answer)

    return running(Handler)


WHOLE = b"200 OK\r\nContent-Length: 5\r\nContent-Encoding: gzip\r\n\r\nwhole"
BROKEN = b"200 OK\r\nContent-Length: 99\r\n\r\nlonger, but cut short"
BUSY = b"503 Busy\r\nRetry-After: 9999\r\n\r\n"


def test_there_are_three_attempts_in_all_and_the_bytes_arrive_as_they_were_sent(tmp_path):
    with answering(BUSY, BROKEN, WHOLE, BROKEN, BUSY, BUSY) as server:
        download(server.url, tmp_path / "file")
        assert (tmp_path / "file").read_bytes() == b"whole"
        with pytest.raises(NetworkError, match="HTTP 503"):
            download(server.url, tmp_path / "file")
    assert len(server.requests) == 6


def test_a_login_does_not_follow_a_redirect(tmp_path):
    with answering(b"302 Found\r\nLocation: /there\r\n\r\n", WHOLE) as server:
        download(server.url.replace("://", "://me:p%40ss@") + "/here", tmp_path / "file")
    sent = [(path, headers["Authorization"]) for path, headers in server.requests]
    assert sent == [("/here", "Basic bWU6cEBzcw=="), ("/there", None)]


def test_the_proxy_is_used_with_its_login_except_where_no_proxy_says(tmp_path, monkeypatch):
    with answering(WHOLE) as server, answering(WHOLE) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.replace("://", "://me:p%40ss@"))
        for exempt in ("other.invalid", "127.0.0.1"):
            monkeypatch.setenv("no_proxy", exempt)
            download(f"{server.url}/file", tmp_path / "file")
    sent = [(path, headers["Proxy-Authorization"]) for path, headers in (*proxy.requests, *server.requests)]
    assert sent == [(f"{server.url}/file", "Basic bWU6cEBzcw=="), ("/file", None)]


def test_a_silent_index_is_reported_while_it_is_awaited_and_then_given_up(monkeypatch, caplog):
    monkeypatch.setattr("torchmatrix.index.remote._PATIENCE", 0.3)
    monkeypatch.setattr("torchmatrix.host.waiting._FIRST_SECONDS", 0.05)
    with answering(None, None, None) as server, pytest.raises(MachineLacks, match=r"was silent for 0\.3 s"):
        RemoteIndex.at(server.url).wheels(Requirement("ext"))
    assert "waiting for 'manifest.json', of which nothing has arrived" in caplog.text
