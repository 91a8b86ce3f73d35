"""HTTP through this machine's proxies and certificates. urllib3 is slow to import, so it is imported on first use."""

from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass, url2pathname

from torchmatrix import __version__
from torchmatrix.files.atomic import writing
from torchmatrix.host.network import ca_bundle
from torchmatrix.host.waiting import waiting_for

if TYPE_CHECKING:
    from urllib3 import BaseHTTPResponse, PoolManager, Retry

PATIENCE = 60.0
"""The seconds for which a server may stay silent. A transfer that keeps moving may take any time."""
_REDIRECTS = 10
_BLOCK = 1 << 20


class NetworkError(OSError):
    """The server or the network failed, as opposed to the local disk. `status` is the HTTP status, if any."""

    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(reason)
        self.status = status


class TooLarge(NetworkError):
    pass


@contextmanager
def request(
    method: str,
    url: str,
    headers: Mapping[str, str] | None = None,
    body: bytes | BinaryIO | None = None,
    *,
    retries: "Retry | bool" = False,
    patience: float | None = None,
) -> "Iterator[BaseHTTPResponse]":
    """Yield the unread response, whatever its status. Credentials, in the URL or a header, do not follow redirects."""
    from urllib3.exceptions import HTTPError

    sent = {"User-Agent": f"torchmatrix/{__version__}", **_login(url, "Authorization"), **(headers or {})}
    seconds = patience or PATIENCE
    try:
        # Redirects are followed here, because each host may need another proxy.
        for _ in range(_REDIRECTS):
            with _pool(url) as pool:
                response = pool.request(
                    method,
                    _without_login(url),
                    body=body,
                    headers=sent,
                    retries=retries,
                    timeout=seconds,
                    redirect=False,
                    preload_content=False,
                    decode_content=False,
                )
                with response:
                    if method not in ("GET", "HEAD") or not (location := response.get_redirect_location()):
                        yield response
                        return
            url = urljoin(url, location)
            sent = {name: value for name, value in sent.items() if name.lower() != "authorization"}
    except HTTPError as error:
        raise NetworkError(_reason(error, seconds)) from error
    raise NetworkError("it redirects without end")


def download(
    url: str,
    target: Path,
    headers: Mapping[str, str] | None = None,
    *,
    limit: int | None = None,
    patience: float | None = None,
) -> None:
    """Download to `target` in up to three attempts. An OSError other than NetworkError is about writing `target`."""
    parts, received = urlsplit(url), 0
    name = unquote(parts.path.rstrip("/").rpartition("/")[2])
    blocks = _file_blocks(url2pathname(parts.path)) if parts.scheme == "file" else _blocks(url, headers, patience)

    def progress() -> str:
        return f"{name!r}, of which {f'{received:,} bytes have' if received else 'nothing has'} arrived"

    with writing(target), target.open("wb") as file, waiting_for(progress):
        for offset, block in blocks:
            if offset < received:
                file.truncate(file.seek(offset))
            received = offset + file.write(block)
            if limit is not None and received > limit:
                raise TooLarge(f"it is larger than {limit} bytes")


def _blocks(url: str, headers: Mapping[str, str] | None, patience: float | None) -> Iterator[tuple[int, bytes]]:
    """Yield each block of the body with its offset. The offset returns to 0 when a broken transfer starts again."""
    from urllib3 import Retry
    from urllib3.exceptions import ProtocolError, ReadTimeoutError, SSLError

    # Retry-After is ignored, because a server can ask for hours.
    retries = Retry(
        2,
        other=0,
        backoff_factor=0.5,
        status_forcelist=range(500, 600),
        raise_on_status=False,
        respect_retry_after_header=False,
    )
    while True:
        with request("GET", url, headers, retries=retries, patience=patience) as response:
            if response.status >= 300:
                raise NetworkError(f"HTTP {response.status}", response.status)
            try:
                offset = 0
                while block := response.read1(_BLOCK):
                    yield offset, block
                    offset += len(block)
                return
            except (ProtocolError, ReadTimeoutError, SSLError) as error:
                # urllib3 itself tries again only until the answer's headers have come.
                retries = (response.retries or retries).increment("GET", error=error)
        retries.sleep()


def _file_blocks(path: str) -> Iterator[tuple[int, bytes]]:
    try:
        with open(path, "rb") as file:
            while block := file.read(_BLOCK):
                yield file.tell() - len(block), block
    except OSError as error:
        raise NetworkError(str(error.strerror), 404 if isinstance(error, FileNotFoundError) else None) from error


def _pool(url: str) -> "PoolManager":
    from urllib3 import PoolManager, ProxyManager

    parts, bundle = urlsplit(_without_login(url)), ca_bundle()
    certificates = str(bundle) if bundle else None
    proxy = getproxies().get(parts.scheme)
    if not proxy or proxy_bypass(parts.netloc):
        return PoolManager(ca_certs=certificates)
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    return ProxyManager(
        _without_login(proxy), proxy_headers=_login(proxy, "Proxy-Authorization"), ca_certs=certificates
    )


def _login(url: str, header: str) -> dict[str, str]:
    parts = urlsplit(url)
    login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
    return {header: f"Basic {b64encode(login.encode()).decode()}"} if parts.username else {}


def _without_login(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def _reason(error: BaseException, seconds: float) -> str:
    """The innermost cause. urllib3's own messages repeat the address, whose path may hold a token."""
    while inner := error.__cause__ or next((each for each in error.args if isinstance(each, BaseException)), None):
        error = inner
    return f"the server was silent for {seconds:g} s" if isinstance(error, TimeoutError) else str(error)
