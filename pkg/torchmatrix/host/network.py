"""Mirrors, proxies and private certificate authorities: how they reach each client, and stay out of every log."""

import configparser
import os
import re
import ssl
import sys
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

TORCH_INDEX = "https://download.pytorch.org/whl"
CUDA_REDIST = "https://developer.download.nvidia.com/compute/cuda/redist"

_PROXIES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "https_proxy", "http_proxy", "all_proxy")
_SETTINGS = (
    *_PROXIES,
    "TORCHMATRIX_CONDA_CHANNEL",
    "TORCHMATRIX_TORCH_INDEX",
    "TORCHMATRIX_CUDA_REDIST",
    "UV_DEFAULT_INDEX",
    "UV_INDEX_URL",
    "PIP_INDEX_URL",
)
_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+@")


def conda_channel() -> str:
    return os.environ.get("TORCHMATRIX_CONDA_CHANNEL") or "conda-forge"


def torch_index() -> str | None:
    """Where the torch builds that PyPI lacks come from. None when it is switched off."""
    index = os.environ.get("TORCHMATRIX_TORCH_INDEX") or TORCH_INDEX
    return None if index.lower() == "none" else index.rstrip("/")


def cuda_redist() -> str | None:
    """Where NVIDIA's redistributable archives come from. None when it is switched off."""
    address = os.environ.get("TORCHMATRIX_CUDA_REDIST") or CUDA_REDIST
    return None if address.lower() == "none" else address.rstrip("/")


def pypi_mirror() -> str | None:
    """The index that uv or pip is set to use in place of PyPI."""
    names = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
    return next(filter(None, map(os.environ.get, names)), None) or _pip_setting("index-url")


def ca_bundle() -> Path | None:
    """The certificates that this machine trusts."""
    named = map(os.environ.get, ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT"))
    candidates = (*named, _pip_setting("cert"), ssl.get_default_verify_paths().cafile)
    return next((Path(path) for path in candidates if path and os.path.isfile(path)), None)


def mirror_variables() -> dict[str, str]:
    """The mirrors and proxies, as pip, uv, git and a Dockerfile take them."""
    passed = (*_PROXIES, "NO_PROXY", "no_proxy", "TORCHMATRIX_CONDA_CHANNEL", "TORCHMATRIX_TORCH_INDEX")
    variables = {name: os.environ[name] for name in passed if os.environ.get(name)}
    if mirror := pypi_mirror():
        variables |= {"PIP_INDEX_URL": mirror, "UV_DEFAULT_INDEX": mirror}
    return variables


def trust_variables(bundle: str) -> dict[str, str]:
    return dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO"), bundle)


def download_variables() -> dict[str, str]:
    """The variables that a program on this machine needs in order to download: mirrors, proxies and certificates."""
    bundle = ca_bundle()
    return mirror_variables() | (trust_variables(str(bundle)) if bundle else {})


def host_variables() -> dict[str, str]:
    return {**os.environ, **download_variables()}


def redact(text: str) -> str:
    text = _CREDENTIALS.sub("", text)
    for private in _private_addresses(tuple(map(os.environ.get, _SETTINGS))):
        text = text.replace(private, "<mirror>")
    return text


@cache
def _private_addresses(settings: tuple[str | None, ...]) -> list[str]:
    """The addresses to hide in logs. Whole URLs come before their hosts, since a path can hold a token."""
    urls = [_CREDENTIALS.sub("", url).rstrip("/") for url in (*settings, pypi_mirror()) if url and "://" in url]
    hosts = {host for url in urls if re.search(r"[.:]", host := urlsplit(url).netloc)}
    return sorted(urls, key=len, reverse=True) + sorted(hosts)


@cache
def _pip_setting(name: str) -> str | None:
    parser = configparser.RawConfigParser(strict=False)
    home = Path(os.path.expanduser("~"))
    files = (
        "/etc/xdg/pip/pip.conf",
        "/etc/pip.conf",
        home / ".pip/pip.conf",
        Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "pip/pip.conf"),
        Path(sys.prefix, "pip.conf"),
        os.environ.get("PIP_CONFIG_FILE", ""),
    )
    try:
        parser.read(files)
    except (configparser.Error, UnicodeError):
        return None
    return parser.get("install", name, fallback=None) or parser.get("global", name, fallback=None)
