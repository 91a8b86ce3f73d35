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
        self.url, self.releases, self.assets = "", {}, {}
        self.is_immutable = False
        """Whether a release takes no change to its assets once it is out."""
        self.faults = []
        """For the next uploads: 502 (which leaves a starter), 429, or `lost` (stored, with no answer)."""
        self.has_digests = True
        self.seconds_per_mebibyte = 0
        self.storage_saw_token = False
        self._ids, self._release_ids, self._homes = count(1), count(7), {}

    @property
    def variables(self):
        return {"GITHUB_API_URL": self.url, "GITHUB_TOKEN": TOKEN, "GH_TOKEN": None}

    @property
    def tags(self):
        return [release["tag_name"] for release in self.releases.values()]

    def release(self, tag_name, draft=False, **more):
        self.releases[number := next(self._release_ids)] = {"tag_name": tag_name, "draft": draft, **more}
        return number

    def store(self, name, data, state="uploaded", release=None):
        """Without `release`, it goes into the first one, which is made if need be."""
        self.assets[number := next(self._ids)] = {"name": name, "data": data, "state": state}
        self._homes[number] = release or min(self.releases or [self.release("wheels")])
        return self._asset(number)

    def answer(self, method, url, headers, body):
        path, query = urlsplit(url).path, {name: values[0] for name, values in parse_qs(urlsplit(url).query).items()}
        if match := re.fullmatch(r"/me/ext/releases/download/(.+)/(.+)", unquote(path)):
            found = [each for each in self._held(self._public(match[1])) if self.assets[each]["name"] == match[2]]
            return (302, b"", {"Location": f"/storage/{found[0]}"}) if found else (404, b"", {})
        if path.startswith("/storage/"):
            self.storage_saw_token |= "Authorization" in headers
            return 200, self.assets[int(path.rpartition("/")[2])]["data"], {}
        if headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {"message": "Bad credentials"}, {}
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        shown = slice(size * (page - 1), size * page)
        if method == "GET" and (number := self._public(unquote(path.removeprefix(f"{_REPO}/tags/")))):
            return 200, self._release(number), {}
        if (method, path) == ("GET", _REPO):
            return 200, [self._release(number) for number in list(self.releases)[::-1][shown]], {}
        if (method, path) == ("POST", _REPO):
            if not (fields := json.loads(body)).get("draft") and self._public(fields["tag_name"]):
                return _exists("Release", "tag_name")
            return 201, self._release(self.release(**fields)), {}
        match = re.fullmatch(f"(/uploads)?{_REPO}/([0-9]+)(/assets)?", path)
        if match and (number := int(match[2])) in self.releases:
            if method == "POST":
                return self._upload(number, re.sub(r"[^\w.+-]", ".", query["name"]), body)
            if match[3]:
                return 200, [self._asset(each) for each in self._held(number)[shown]], {}
            if method == "DELETE":
                del self.releases[number]
                return 204, b"", {}
            self.releases[number] |= json.loads(body or "{}")
            return 200, self._release(number), {}
        if (match := re.fullmatch(f"{_REPO}/assets/([0-9]+)", path)) and int(match[1]) in self.assets:
            if method == "DELETE":
                del self.assets[int(match[1])]
                return 204, b"", {}
            if headers["Accept"] == "application/octet-stream":
                return 302, b"", {"Location": f"/storage/{match[1]}"}
        return 404, {"message": "Not Found"}, {}

    def _public(self, tag):
        """A draft is not found by its tag."""
        found = (number for number, each in self.releases.items() if (each["tag_name"], each["draft"]) == (tag, False))
        return next(found, None)

    def _held(self, release):
        return [number for number in self.assets if self._homes[number] == release]

    def _upload(self, release, name, body):
        if self._release(release)["immutable"]:
            return 422, {"message": "Cannot upload assets to an immutable release."}, {}
        if any(self.assets[number]["name"] == name for number in self._held(release)):
            return _exists("ReleaseAsset", "name")
        fault = self.faults.pop(0) if self.faults else None
        if fault == 429:
            return 429, {"message": "You have exceeded a secondary rate limit."}, {"Retry-After": "0"}
        if fault == 502:
            self.store(name, b"", "starter", release)
            return 502, b"Bad Gateway", {}
        asset = self.store(name, body, release=release)
        return None if fault == "lost" else (201, asset, {})

    def _release(self, number):
        release, uploads = self.releases[number], f"{self.url}/uploads{_REPO}/{number}/assets{{?name,label}}"
        return release | {"id": number, "upload_url": uploads, "immutable": self.is_immutable and not release["draft"]}

    def _asset(self, number):
        asset, release = self.assets[number], self.releases[self._homes[number]]
        tag = "untagged-0f3a9c" if release["draft"] else quote(release["tag_name"])
        return {
            "id": number,
            "name": asset["name"],
            "state": asset["state"],
            "digest": f"sha256:{hashlib.sha256(asset['data']).hexdigest()}" if self.has_digests else None,
            "browser_download_url": f"{self.url}/me/ext/releases/download/{tag}/{quote(asset['name'])}",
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

        do_POST = do_PATCH = do_DELETE = do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with running(Handler) as server:
        github.url = server.url
        yield github
