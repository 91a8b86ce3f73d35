"""HTTP through this machine's proxies and certificates."""

import ssl
import time
from base64 import b64encode
from collections.abc import Mapping
from http.client import HTTPException
from pathlib import Path
from typing import BinaryIO
from urllib.error import HTTPError
from urllib.parse import unquote, urlsplit
from urllib.request import Request, urlopen

from torchmatrix import __version__
from torchmatrix.network import ca_bundle

_ATTEMPTS = 3


def open_url(
    url: str, headers: Mapping[str, str] | None = None, *, method: str = "GET", body: bytes | None = None
) -> BinaryIO:
    """Raises OSError. Credentials, in the URL or in a header, do not follow a redirect."""
    parts = urlsplit(url)
    request = Request(parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl(), body, method=method)
    request.add_header("User-Agent", f"torchmatrix/{__version__}")
    if parts.username:
        login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        request.add_unredirected_header("Authorization", f"Basic {b64encode(login.encode()).decode()}")
    for name, value in (headers or {}).items():
        (request.add_unredirected_header if name == "Authorization" else request.add_header)(name, value)
    context = ssl.create_default_context(cafile=ca_bundle()) if parts.scheme != "file" else None
    try:
        response: BinaryIO = urlopen(request, timeout=60, context=context)
    except HTTPException as error:
        raise ConnectionError(f"the server's answer is not HTTP: {error!r}") from error
    return response


def download(url: str, target: Path, headers: Mapping[str, str] | None = None, *, limit: int | None = None) -> None:
    """Tries again after a dropped connection or a server's error. Raises OSError, also beyond `limit` bytes."""
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            with open_url(url, headers) as response, target.open("wb") as file:
                while block := response.read(1 << 20):
                    file.write(block)
                    if limit is not None and file.tell() > limit:
                        raise OSError(f"it is larger than {limit} bytes")
                if getattr(response, "length", 0):
                    raise ConnectionError("the connection closed before the end of the file")
            return
        except (ConnectionError, TimeoutError, HTTPException, HTTPError) as error:
            if attempt == _ATTEMPTS or (isinstance(error, HTTPError) and error.code < 500):
                raise error if isinstance(error, OSError) else ConnectionError(repr(error)) from None
            time.sleep(attempt / 2)
