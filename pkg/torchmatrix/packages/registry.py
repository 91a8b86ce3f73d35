"""Ask a registry for an image's digest, without pulling it and without an engine."""

import hashlib
import json
import os
import re
import subprocess
from base64 import b64encode
from contextlib import suppress
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode

from torchmatrix.download import open_url
from torchmatrix.errors import MachineLacks
from torchmatrix.network import redact

_MANIFESTS = (
    "application/vnd.oci.image.index.v1+json, application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json"
)


class RegistryUnreachable(MachineLacks):
    """It gave no answer at all, so there is no use in asking it about other images."""


def image_digest(reference: str) -> str:
    name, at, digest = reference.partition("@")
    if at:
        return digest
    host, _, path = name.partition("/")
    repository, _, tag = path.partition(":")
    # As in Docker, only a registry on this machine may do without TLS.
    schemes = ["https", "http"] if re.fullmatch(r"(localhost|127(\.[0-9]+){3})(:[0-9]+)?", host) else ["https"]
    server = "registry-1.docker.io" if host == "docker.io" else host
    for scheme in schemes:
        try:
            manifest = _manifest(f"{scheme}://{server}/v2/{repository}/manifests/{tag or 'latest'}", host)
        except (OSError, ValueError, KeyError) as error:
            reason, answered = getattr(error, "reason", error), isinstance(error, HTTPError)
        else:
            return "sha256:" + hashlib.sha256(manifest).hexdigest()
    if not answered:
        raise RegistryUnreachable(redact(f"cannot reach {host}: {reason}"), "Check the network, or set `registry`.")
    raise MachineLacks(f"cannot get the digest of {reference}: {reason}", "Check the name, and `docker login`.")


def _manifest(url: str, host: str) -> bytes:
    try:
        with open_url(url, {"Accept": _MANIFESTS}) as response:
            return response.read()
    except HTTPError as error:
        if error.code != 401:
            raise
        challenge = error.headers.get("WWW-Authenticate", "")
    headers = _login(host)
    if challenge.lower().startswith("bearer"):
        fields = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
        with open_url(f"{fields.pop('realm')}?{urlencode(fields)}", headers) as response:
            answer = json.load(response)
        headers = {"Authorization": f"Bearer {answer.get('token') or answer['access_token']}"}
    with open_url(url, {"Accept": _MANIFESTS, **headers}) as response:
        return response.read()


def _login(host: str) -> dict[str, str]:
    """What `docker login` stored for this registry, in its file or with a credential helper."""
    key = "https://index.docker.io/v1/" if host == "docker.io" else host
    with suppress(OSError, ValueError, KeyError, subprocess.SubprocessError):
        config = json.loads(Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker", "config.json").read_text())
        if helper := config.get("credHelpers", {}).get(key) or config.get("credsStore"):
            output = subprocess.run([f"docker-credential-{helper}", "get"], input=key.encode(), capture_output=True)
            stored = json.loads(output.stdout)
            return {"Authorization": "Basic " + b64encode(f"{stored['Username']}:{stored['Secret']}".encode()).decode()}
        return {"Authorization": f"Basic {config['auths'][key]['auth']}"}
    return {}
