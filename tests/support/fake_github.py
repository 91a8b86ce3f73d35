"""A fake of GitHub's API for releases and their assets, after its documentation."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from itertools import count
from urllib.parse import parse_qs, quote, unquote, urlsplit

from support.serving import running

TOKEN = "token-of-the-fake-github"
_REPO = "/repos/me/ext/releases"


class GitHub:
    def __init__(self):
        self.url, self.tags, self.assets = "", [], {}
        self.faults = []
        """For the next uploads: 502 (which leaves a starter), 429, or `lost` (stored, with no answer)."""
        self.has_digests = True
        self.seconds_per_mebibyte = 0
        self.storage_saw_token = False
        self._ids = count(1)

    @property
    def variables(self):
        return {"GITHUB_API_URL": self.url, "GITHUB_TOKEN": TOKEN, "GH_TOKEN": None}

    def store(self, name, data, state="uploaded"):
        self.assets[number := next(self._ids)] = {"name": name, "data": data, "state": state}
        return self._asset(number)

    def answer(self, method, url, headers, body):
        path, query = urlsplit(url).path, {name: values[0] for name, values in parse_qs(urlsplit(url).query).items()}
        if match := re.fullmatch(r"/me/ext/releases/download/[^/]+/(.+)", path):
            found = [number for number, asset in self.assets.items() if asset["name"] == unquote(match[1])]
            return (302, b"", {"Location": f"/storage/{found[0]}"}) if found else (404, b"", {})
        if path.startswith("/storage/"):
            self.storage_saw_token |= "Authorization" in headers
            return 200, self.assets[int(path.rpartition("/")[2])]["data"], {}
        if headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {"message": "Bad credentials"}, {}
        if method == "GET" and path.startswith(f"{_REPO}/tags/") and unquote(path.rpartition("/")[2]) in self.tags:
            return 200, self._release(), {}
        if (method, path) == ("POST", _REPO):
            if (tag := json.loads(body)["tag_name"]) in self.tags:
                return _exists("Release", "tag_name")
            self.tags.append(tag)
            return 201, self._release(), {}
        if (method, path) == ("GET", f"{_REPO}/7/assets"):
            size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
            return 200, [self._asset(number) for number in list(self.assets)[size * (page - 1) : size * page]], {}
        if (method, path) == ("POST", f"/uploads{_REPO}/7/assets"):
            return self._upload(re.sub(r"[^\w.+-]", ".", query["name"]), body)
        if (match := re.fullmatch(f"{_REPO}/assets/([0-9]+)", path)) and int(match[1]) in self.assets:
            if method == "DELETE":
                del self.assets[int(match[1])]
                return 204, b"", {}
            if headers["Accept"] == "application/octet-stream":
                return 302, b"", {"Location": f"/storage/{match[1]}"}
        return 404, {"message": "Not Found"}, {}

    def _upload(self, name, body):
        if any(asset["name"] == name for asset in self.assets.values()):
            return _exists("ReleaseAsset", "name")
        fault = self.faults.pop(0) if self.faults else None
        if fault == 429:
            return 429, {"message": "You have exceeded a secondary rate limit."}, {"Retry-After": "0"}
        if fault == 502:
            self.store(name, b"", "starter")
            return 502, b"Bad Gateway", {}
        asset = self.store(name, body)
        return None if fault == "lost" else (201, asset, {})

    def _release(self):
        return {"id": 7, "upload_url": f"{self.url}/uploads{_REPO}/7/assets{{?name,label}}"}

    def _asset(self, number):
        asset = self.assets[number]
        return {
            "id": number,
            "name": asset["name"],
            "state": asset["state"],
            "digest": f"sha256:{hashlib.sha256(asset['data']).hexdigest()}" if self.has_digests else None,
            "browser_download_url": f"{self.url}/me/ext/releases/download/wheels/{quote(asset['name'])}",
        }


def _exists(resource, field):
    errors = [{"resource": resource, "code": "already_exists", "field": field}]
    return 422, {"message": "Validation Failed", "errors": errors}, {}


@contextmanager
def fake_github():
    github, one_at_a_time = GitHub(), threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body, size = bytearray(), int(self.headers["Content-Length"] or 0)
            while block := self.rfile.read(min(size - len(body), 1 << 20)):
                body += block
                threading.Event().wait(github.seconds_per_mebibyte * len(block) / 2**20)
            with one_at_a_time:
                answer = github.answer(self.command, self.path, self.headers, bytes(body))
            if answer:
                status, content, headers = answer
                content = content if isinstance(content, bytes) else json.dumps(content).encode()
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(content)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content if self.command != "HEAD" else b"")

        do_POST = do_DELETE = do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with running(Handler) as server:
        github.url = server.url
        yield github
