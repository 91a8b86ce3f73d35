"""Wheel files as the assets of a GitHub release. It starts as a draft, since an immutable one takes none later."""

import hashlib
import json
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, unquote

from torchmatrix.errors import BadInput, CheckFailed, MachineLacks
from torchmatrix.files.atomic import file_sha256
from torchmatrix.host.download import NetworkError, request
from torchmatrix.host.network import redact
from torchmatrix.host.waiting import waiting_for

_ATTEMPTS = 5
_LONGEST_WAIT = 120
_PAGE = 100
_ACCESS = "Check OWNER/REPO, and that the token may write to the repository's contents."

T = TypeVar("T")


class _Passing(Exception):
    """A temporary failure, after which the request is tried again."""

    def __init__(self, cause: str, wait: float | None = None) -> None:
        super().__init__(cause)
        self.wait = wait


class Release:
    def __init__(self, target: str) -> None:
        match = re.fullmatch(r"github:([\w-][\w.-]*/[\w.-]*[\w-])@(\w[\w./+-]*)", target, re.ASCII)
        if match is None:
            raise BadInput("this names no release", "Write github:OWNER/REPO@TAG.", place="--files-to")
        self._target, self._tag = target, match[2]
        self._downloads = f"/{match[1].lower()}/releases/download/{self._tag.lower()}"
        self._api = f"{(os.environ.get('GITHUB_API_URL') or 'https://api.github.com').rstrip('/')}/repos/{match[1]}"
        self._token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
        if not re.fullmatch(r"[!-~]+", self._token):
            fix = "Set GITHUB_TOKEN to one that may write to the repository's contents."
            raise BadInput("there is no GitHub token, or it is malformed", fix, place="--files-to")
        self._release: dict[str, Any] | None = None
        self._assets: dict[str, dict[str, Any]] | None = None

    def add(self, file: Path) -> str | None:
        """Upload the file unless its name is taken. Returns its address, or None if the name holds other bytes."""
        return self._persist(partial(self._add, file))

    def make_public(self) -> None:
        """Publish the release, if it is a draft that files were added to or found in."""
        if (release := self._release) and release.get("draft"):
            # A draft with notes is the maintainer's own, and becomes the latest as it would by hand.
            fields = {"draft": False, "tag_name": self._tag} | ({} if release.get("body") else {"make_latest": "false"})
            url = f"{self._api}/releases/{release['id']}"
            self._release = self._persist(partial(self._need, "PATCH", url, json.dumps(fields).encode()))

    def holds(self, url: str) -> bool:
        """Whether that is the address of an asset of this release."""
        return unquote(url.rpartition("/")[0]).lower().endswith(self._downloads)

    def restore(self, file: Path, *, dry_run: bool) -> bool:
        """Upload a published file again if it is missing or damaged, and return whether it was."""
        is_damaged = self._persist(partial(self._is_damaged, file, remove=not dry_run))
        if is_damaged and not dry_run and self.add(file) is None:
            raise CheckFailed(f"somebody else keeps uploading {file.name}", "Run this again.", place=self._target)
        return is_damaged

    def _persist(self, action: Callable[[], T]) -> T:
        attempt = 0
        while True:
            attempt += 1
            try:
                return action()
            except _Passing as failure:
                self._assets = None
                wait = 2 ** (attempt - 2) if failure.wait is None else failure.wait
                if attempt == _ATTEMPTS or wait > _LONGEST_WAIT:
                    fix = "Run this again later; what is published stays."
                    raise MachineLacks(str(failure), fix, place=self._target) from None
                time.sleep(wait)

    def _is_damaged(self, file: Path, *, remove: bool) -> bool:
        self._release = self._release or self._find()
        asset = self._asset(self._release, file.name) if self._release else None
        if asset and asset["state"] == "uploaded" and self._sha256(asset) == file_sha256(file):
            return False
        if remove:
            self._check_open()
        if asset and remove:
            self._call("DELETE", f"{self._api}/releases/assets/{asset['id']}")
            self._assets = None
        return True

    def _asset(self, release: dict[str, Any], name: str) -> dict[str, Any] | None:
        if self._assets is None:
            self._assets = {asset["name"]: asset for asset in self._list(f"releases/{release['id']}/assets")}
        return self._assets.get(name)

    def _add(self, file: Path) -> str | None:
        release = self._release = self._release or self._find() or self._make()
        asset = self._asset(release, file.name)
        if asset and asset["state"] != "uploaded":
            # An interrupted upload leaves an asset like this, which blocks the name.
            self._call("DELETE", f"{self._api}/releases/assets/{asset['id']}")
            asset = None
        if asset:
            return self._address(asset) if self._sha256(asset) == file_sha256(file) else None
        self._check_open()
        # A bare + would be read as a space, and stored as a dot.
        asset = self._need("POST", f"{release['upload_url'].partition('{')[0]}?name={quote(file.name, safe='')}", file)
        if asset["name"] != file.name:
            self._call("DELETE", f"{self._api}/releases/assets/{asset['id']}")
            cause = f"GitHub stores {file.name} as {asset['name']}, which installers cannot use"
            raise CheckFailed(cause, "Give the project a plainer version, or leave out --files-to.")
        return self._address(asset)

    def _address(self, asset: dict[str, Any]) -> str:
        """Where the asset will be once the release is out. In a draft, its address has a made-up tag."""
        return re.sub(r"/untagged-\w+/(?=[^/]+$)", f"/{quote(self._tag)}/", asset["browser_download_url"])

    def _check_open(self) -> None:
        if self._release and self._release.get("immutable") and not self._release.get("draft"):
            fix = f"Name a tag with no release yet, or only a draft, such as {self._tag.partition('+')[0]}+2."
            raise MachineLacks("that release is out and immutable, so it takes no more files", fix, place=self._target)

    def _find(self) -> Any:
        if public := self._call("GET", f"{self._api}/releases/tags/{quote(self._tag, safe='')}"):
            return public
        # Drafts are not found by their tag, and one tag can have several. Every publisher takes the oldest.
        drafts = [release for release in self._list("releases") if release["tag_name"] == self._tag]
        return min(drafts, key=lambda release: release["id"], default=None)

    def _make(self) -> dict[str, Any]:
        fields = {"tag_name": self._tag, "name": self._tag, "draft": True}
        made = self._need("POST", f"{self._api}/releases", json.dumps(fields).encode())
        first = self._find() or made
        if first["id"] != made["id"]:
            self._call("DELETE", f"{self._api}/releases/{made['id']}")
        return dict(first)

    def _list(self, path: str) -> Iterator[dict[str, Any]]:
        for page in count(1):
            items = self._need("GET", f"{self._api}/{path}?per_page={_PAGE}&page={page}")
            yield from items
            if len(items) < _PAGE:
                return

    def _sha256(self, asset: dict[str, Any]) -> str:
        """The asset's SHA-256. An asset from before GitHub kept digests is downloaded to work it out."""
        if str(asset.get("digest")).startswith("sha256:"):
            return str(asset["digest"]).removeprefix("sha256:")
        content = self._send("GET", f"{self._api}/releases/assets/{asset['id']}", None, "application/octet-stream")
        if content is None:
            raise _Passing(f"{asset['name']} was removed meanwhile", 0)
        return hashlib.sha256(content).hexdigest()

    def _need(self, method: str, url: str, body: bytes | Path | None = None) -> Any:
        if (answer := self._call(method, url, body)) is None:
            raise MachineLacks("GitHub answered 404: Not Found", _ACCESS, place=self._target)
        return answer

    def _call(self, method: str, url: str, body: bytes | Path | None = None) -> Any:
        content = self._send(method, url, body, "application/vnd.github+json")
        try:
            return json.loads(content) if content else None
        except ValueError:
            raise _Passing("GitHub's answer is not JSON") from None

    def _send(self, method: str, url: str, body: bytes | Path | None, accept: str) -> bytes | None:
        """Make one API request and return the body of the answer, or None if the resource does not exist."""
        headers = {"Authorization": f"Bearer {self._token}", "Accept": accept, "X-GitHub-Api-Version": "2022-11-28"}
        if isinstance(body, Path):
            headers |= {"Content-Type": "application/octet-stream", "Content-Length": str(body.stat().st_size)}
        elif body is not None:
            headers["Content-Type"] = "application/json"
        awaited = f"the upload of {body.name}" if isinstance(body, Path) else "GitHub"
        try:
            # A file goes up block by block, so that the time limit is on each block and not on the whole.
            with (
                body.open("rb") if isinstance(body, Path) else nullcontext(body) as data,
                waiting_for(lambda: awaited),
                request(method, url, headers, data) as response,
            ):
                content = response.read()
        except NetworkError as error:
            raise _Passing(redact(f"cannot reach GitHub: {error}")) from None
        if response.status == 404:
            return None
        if response.status >= 300:
            raise self._failure(response.status, response.headers, content.decode(errors="replace"))
        return content

    def _failure(self, status: int, headers: Mapping[str, str], body: str) -> Exception:
        said = "; ".join(re.findall(r'"message": *"([ !#-~]*)"', body.replace(self._token, "<token>")))
        cause = f"GitHub answered {status}" + (f": {said}" if said else "")
        if (seconds := headers.get("Retry-After", "")).isdigit():
            return _Passing(cause, int(seconds))
        if headers.get("X-RateLimit-Remaining") == "0" and (reset := headers.get("X-RateLimit-Reset", "")).isdigit():
            return _Passing(cause, max(int(reset) - time.time(), 0) + 1)
        if status == 429 or (status == 403 and "rate limit" in said):
            return _Passing(cause, 60)
        if status == 422 and "already_exists" in body:
            # Another publisher created it first, or an earlier attempt did although it seemed to fail.
            return _Passing(cause, 0)
        if status >= 500:
            return _Passing(cause)
        fix = "Name another tag: that release takes no more files." if status == 422 else _ACCESS
        return MachineLacks(cause, fix, place=self._target)
