"""Looking up a digest, at a stand-in that gives out tokens as Docker Hub does."""

import hashlib
import json
import os
import subprocess
from base64 import b64encode
from http.server import BaseHTTPRequestHandler

import pytest

from support.programs import installed
from support.services import http_server
from torchmatrix.errors import MachineLacks
from torchmatrix.packages.registry import image_digest

MANIFEST = b'{"schemaVersion": 2}'
DIGEST = f"sha256:{hashlib.sha256(MANIFEST).hexdigest()}"
LOGIN = b64encode(b"me:secret").decode()


class Hub(BaseHTTPRequestHandler):
    """Anyone may read `public/`, and `old/`, whose answers name no digest. The rest needs a login."""

    pulls: list[str]

    def do_GET(self):
        given = self.headers.get("Authorization")
        if self.path.startswith("/token"):
            token = "mine" if given == f"Basic {LOGIN}" else "anyones"
            return self.answer(200, {}, json.dumps({"token": token}).encode())
        is_open = self.path.startswith(("/v2/public/", "/v2/old/"))
        if given not in ("Bearer mine", "Bearer anyones" if is_open else ""):
            challenge = f'Bearer realm="http://{self.headers["Host"]}/token",service="hub"'
            return self.answer(401, {"WWW-Authenticate": challenge}, b"{}")
        if self.command == "GET" and "/manifests/" in self.path:
            self.pulls.append(self.path)
        return self.answer(200, {} if "/old/" in self.path else {"Docker-Content-Digest": DIGEST}, MANIFEST)

    do_HEAD = do_GET

    def answer(self, status, headers, body):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.setattr(Hub, "pulls", [], raising=False)
    monkeypatch.delenv("REGISTRY_AUTH_FILE", raising=False)
    for name in ("DOCKER_CONFIG", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"):
        (tmp_path / name).mkdir()
        monkeypatch.setenv(name, str(tmp_path / name))
    with http_server(Hub) as url:
        yield url.removeprefix("http://")


def test_a_look_up_spends_no_pull(host):
    assert image_digest(f"{host}/public/image:1") == DIGEST
    assert Hub.pulls == []


def test_a_registry_that_names_no_digest_has_its_manifest_hashed(host):
    assert image_digest(f"{host}/old/image:1") == DIGEST


@pytest.mark.containers
@pytest.mark.parametrize(
    ("command", "part"),
    [("docker login", ""), ("podman login --tls-verify=false", ""), ("podman login --tls-verify=false", "/team")],
)
def test_either_engines_login_is_used(host, command, part):
    with pytest.raises(MachineLacks, match="Unauthorized"):
        image_digest(f"{host}/team/image:1")
    engine, *words = command.split()
    # With DOCKER_CONFIG set, Podman would write Docker's file.
    variables = {name: value for name, value in os.environ.items() if (engine, name) != ("podman", "DOCKER_CONFIG")}
    login = [installed(engine), *words, "-u", "me", "--password-stdin", host + part]
    subprocess.run(login, input=b"secret", env=variables, check=True)
    assert image_digest(f"{host}/team/image:1") == DIGEST


def test_a_login_for_another_part_of_the_registry_is_not_sent(host, tmp_path, monkeypatch):
    (tmp_path / "auth.json").write_text(json.dumps({"auths": {f"{host}/team": {"auth": LOGIN}}}))
    monkeypatch.setenv("REGISTRY_AUTH_FILE", str(tmp_path / "auth.json"))
    assert image_digest(f"{host}/team/image:1") == DIGEST
    with pytest.raises(MachineLacks, match="Unauthorized"):
        image_digest(f"{host}/teamwork/image:1")


def test_a_credential_helper_is_asked(host, tmp_path, monkeypatch):
    helper = tmp_path / "docker-credential-own"
    helper.write_text(f"""#!/bin/sh\n[ "$(cat)" = {host} ] && echo '{{"Username": "me", "Secret": "secret"}}'\n""")
    helper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    (tmp_path / "DOCKER_CONFIG/config.json").write_text(json.dumps({"auths": {host: {}}, "credsStore": "own"}))
    assert image_digest(f"{host}/team/image:1") == DIGEST
