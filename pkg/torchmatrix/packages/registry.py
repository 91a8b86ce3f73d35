"""Ask a registry for an image's digest or size or a repository's tags, without pulling and without an engine."""

import hashlib
import json
import os
import re
import subprocess
from base64 import b64encode
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote, urlencode, urljoin, urlsplit

from torchmatrix.errors import MachineLacks
from torchmatrix.host.download import NetworkError, request
from torchmatrix.host.network import redact

_MANIFESTS = (
    "application/vnd.oci.image.index.v1+json, application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json"
)
_MOST_PAGES = 100

T = TypeVar("T")


class RegistryUnreachable(MachineLacks):
    """The registry did not answer at all, so there is no use in asking it about other images."""


def image_digest(reference: str) -> str:
    return reference.partition("@")[2] or _ask_manifest(reference, _digest, "digest")


def download_size(reference: str) -> int:
    """The bytes of its compressed layers for x86_64. Docker Hub counts the question as a pull."""
    return _ask_manifest(reference, _size, "size")


def image_tags(name: str) -> list[str]:
    host, _, repository = name.partition("/")
    return _ask(host, repository, "tags/list", _tags, f"the tags of {name}")


def _ask_manifest(reference: str, read: Callable[[str, str], T], what: str) -> T:
    name, _, digest = reference.partition("@")
    host, _, path = name.partition("/")
    repository, _, tag = path.partition(":")
    return _ask(host, repository, f"manifests/{digest or tag or 'latest'}", read, f"the {what} of {reference}")


def _ask(host: str, repository: str, path: str, read: Callable[[str, str], T], what: str) -> T:
    # As in Docker, only a registry on this machine may do without TLS.
    schemes = ["https", "http"] if re.fullmatch(r"(localhost|127(\.[0-9]+){3})(:[0-9]+)?", host) else ["https"]
    server = "registry-1.docker.io" if host == "docker.io" else host
    for scheme in schemes:
        try:
            return read(f"{scheme}://{server}/v2/{repository}/{path}", f"{host}/{repository}")
        except (OSError, ValueError, KeyError, TypeError) as error:
            reason, answered = error, isinstance(error, NetworkError) and error.status is not None
    if not answered:
        raise RegistryUnreachable(redact(f"cannot reach {host}: {reason}"), "Check the network, or set `registry`.")
    fix = "Check the name, and `docker login` or `podman login`."
    raise MachineLacks(f"cannot get {what}: {reason}", fix)


def _digest(url: str, name: str) -> str:
    """Fetch a manifest's digest with HEAD, which Docker Hub does not count as a pull, unlike GET."""
    headers = {"Accept": _MANIFESTS}
    with request("HEAD", url, headers) as response:
        if response.status == 401:
            headers |= _authorization(response.headers.get("WWW-Authenticate", ""), name)
    answer = _fetch("HEAD", url, headers)[0] if response.status != 200 else response.headers
    digest = answer.get("Docker-Content-Digest", "")
    if re.fullmatch(r"sha256:[0-9a-f]{64}", digest):
        return digest
    # Older registries may leave that header out.
    return "sha256:" + hashlib.sha256(_fetch("GET", url, headers)[1]).hexdigest()


def _size(url: str, name: str) -> int:
    headers = {"Accept": _MANIFESTS, **_login_for("HEAD", url, name)}
    manifest = json.loads(_fetch("GET", url, headers)[1])
    if "manifests" in manifest:
        digest = {each["platform"]["architecture"]: each["digest"] for each in manifest["manifests"]}["amd64"]
        manifest = json.loads(_fetch("GET", f"{url.rpartition('/')[0]}/{quote(digest, ':')}", headers)[1])
    return sum(int(layer["size"]) for layer in manifest["layers"])


def _login_for(method: str, url: str, name: str) -> dict[str, str]:
    with request(method, url) as response:
        return _authorization(response.headers.get("WWW-Authenticate", ""), name) if response.status == 401 else {}


def _tags(url: str, name: str) -> list[str]:
    headers = _login_for("GET", url, name)
    tags: list[str] = []
    for _ in range(_MOST_PAGES):
        answer, body = _fetch("GET", url, headers)
        tags += map(str, json.loads(body)["tags"] or [])
        if not (following := re.search(r'<([^>]+)>; *rel="?next', answer.get("Link", ""))):
            return tags
        # Only its query is taken, so that the login goes to no other server.
        url = urljoin(url, f"?{urlsplit(following[1]).query}")
    raise NetworkError("its list of tags does not end", 200)


def _fetch(method: str, url: str, headers: Mapping[str, str]) -> tuple[Mapping[str, str], bytes]:
    with request(method, url, headers) as response:
        if response.status != 200:
            raise NetworkError(response.reason or f"HTTP {response.status}", response.status)
        return response.headers, response.read()


def _authorization(challenge: str, name: str) -> dict[str, str]:
    login = next(filter(None, (_stored_login(file, name) for file in _login_files())), None)
    headers = {"Authorization": f"Basic {login}"} if login else {}
    if not challenge.lower().startswith("bearer"):
        return headers
    fields = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
    answer = json.loads(_fetch("GET", f"{fields.pop('realm')}?{urlencode(fields)}", headers)[1])
    return {"Authorization": f"Bearer {answer.get('token') or answer['access_token']}"}


def _login_files() -> list[Path]:
    """Where `docker login` and `podman login` write."""
    variable, home = os.environ.get, Path.home()
    runtime = variable("XDG_RUNTIME_DIR")
    podmans = f"{runtime}/containers/auth.json" if runtime else f"/run/containers/{os.getuid()}/auth.json"
    return [
        Path(variable("DOCKER_CONFIG") or home / ".docker", "config.json"),
        Path(variable("REGISTRY_AUTH_FILE") or podmans),
        Path(variable("XDG_CONFIG_HOME") or home / ".config", "containers/auth.json"),
    ]


def _stored_login(file: Path, name: str) -> str | None:
    """The stored login in Base64, from the file or its credential helper. Podman's can be for part of a registry."""
    parts = name.split("/")
    server = "https://index.docker.io/v1/" if parts[0] == "docker.io" else parts[0]
    keys = [*("/".join(parts[:length]) for length in range(len(parts), 0, -1)), server]
    with suppress(OSError, ValueError, KeyError, subprocess.SubprocessError):
        config = json.loads(file.read_bytes())
        helpers, logins = config.get("credHelpers", {}), config.get("auths", {})
        key = next((key for key in keys if key in helpers or key in logins), server)
        if helper := helpers.get(key) or config.get("credsStore"):
            output = subprocess.run([f"docker-credential-{helper}", "get"], input=key.encode(), capture_output=True)
            stored = json.loads(output.stdout)
            return b64encode(f"{stored['Username']}:{stored['Secret']}".encode()).decode()
        return str(logins[key]["auth"])
    return None
