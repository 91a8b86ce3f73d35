"""Stand-ins on loopback for PyPI, PyTorch's index and the image registry, with pages in the form that each serves."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, quote, unquote, urlsplit

from support.serving import running

_PLATFORMS = ("manylinux_2_28_x86_64", "manylinux_2_28_aarch64", "win_amd64")
_HASH = "0" * 64
_TAGS = "/v2/pytorch/pytorch/tags/list"


def wheel_names(version, pythons=("311", "312", "313")):
    abis = [(python, python) for python in pythons] + [("315", "315t")]
    return [f"torch-{version}-cp{python}-cp{abi}-{platform}.whl" for python, abi in abis for platform in _PLATFORMS]


def _page(links):
    return (
        "<!DOCTYPE html>\n<html>\n  <body>\n    <h1>Links for torch</h1>\n" + "\n".join(links) + "\n  </body>\n</html>"
    )


@contextmanager
def upstream(labelled, pypi, tags, yanked=()):
    """`labelled` has versions like 2.6.0+cu124, and `pypi` what each of its versions requires of CUDA."""
    metadata = f'data-dist-info-metadata="sha256={_HASH}" data-core-metadata="sha256={_HASH}"'
    pages = {
        "/whl/torch/": _page(
            f'    <a href="/whl/{version.partition("+")[2]}/{quote(name)}#sha256={_HASH}" {metadata}>{name}</a><br/>'
            for version in labelled
            for name in wheel_names(version)
        ),
        "/simple/torch/": _page(
            f'<a href="../../packages/ab/{name}#sha256={_HASH}" data-requires-python="&gt;=3.11" '
            + 'data-yanked="" ' * (version in yanked)
            + f"{metadata}>{name}</a><br />"
            for version in pypi
            for name in wheel_names(version)
        ),
    }
    for version, need in pypi.items():
        text = f'Name: torch\nRequires-Dist: filelock\nRequires-Dist: {need}; platform_system == "Linux"\n\nPyTorch\n'
        pages |= {f"/packages/ab/{name}.metadata": text for name in wheel_names(version)}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, headers = self._answer(urlsplit(self.path))
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

        def _answer(self, url):
            if url.path == "/token":
                return 200, json.dumps({"token": "anonymous"}), {}
            if url.path != _TAGS:
                return (200, page, {}) if (page := self.server.pages.get(unquote(url.path))) else (404, "", {})
            if self.headers["Authorization"] != "Bearer anonymous":
                scope = 'service="registry",scope="repository:pytorch/pytorch:pull"'
                return 401, "", {"WWW-Authenticate": f'Bearer realm="{self.server.url}/token",{scope}'}
            left = [tag for tag in sorted(tags) if tag > parse_qs(url.query).get("last", [""])[0]]
            more = {"Link": f'<{_TAGS}?last={left[1]}&n=2>; rel="next"'} if len(left) > 2 else {}
            return 200, json.dumps({"name": "pytorch/pytorch", "tags": left[:2]}), more

        def handle(self):
            # The tool tries TLS first, whose greeting need not hold the end of a line.
            if self.rfile.peek(1)[:1] != b"\x16":
                super().handle()

        def log_message(self, *_):
            pass

    with running(Handler) as server:
        server.pages, server.registry = pages, server.url.removeprefix("http://")
        server.variables = {"TORCHMATRIX_TORCH_INDEX": f"{server.url}/whl", "TORCHMATRIX_PULL": "missing"}
        server.variables |= dict.fromkeys(("UV_DEFAULT_INDEX", "PIP_INDEX_URL"), f"{server.url}/simple")
        yield server
