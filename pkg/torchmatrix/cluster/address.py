"""Which addresses of a cluster may be trusted. Dask runs whatever it is sent, and its results end up in wheels."""

from ipaddress import ip_address
from urllib.parse import SplitResult, urlsplit

from torchmatrix.errors import BadInput

NEEDS_TLS = "Start the scheduler and the workers with Dask's mutual TLS, and name a tls:// address."


def checked_address(text: str) -> str:
    """The address with its protocol, which is tcp if it names none."""
    address = text.strip() if "://" in text else f"tcp://{text.strip()}"
    parts = _parts(address)
    if parts is None:
        fix = "Write it as the scheduler prints it, like tls://head-node:8786."
        raise BadInput(f"{text!r} is not the address of a Dask scheduler", fix, place="--cluster")
    if not is_trusted(address):
        cause = f"anyone who can reach {parts.hostname} could put code into your wheels"
        raise BadInput(cause, NEEDS_TLS, place="--cluster")
    return address


def is_trusted(address: str) -> bool:
    """Whether both ends prove who they are, as Dask's TLS always demands, or only this machine can connect."""
    parts = _parts(address)
    return parts is not None and (parts.scheme == "tls" or _is_loopback(parts.hostname or ""))


def _parts(address: str) -> SplitResult | None:
    try:
        parts = urlsplit(address)
        is_whole = parts.scheme in ("tcp", "tls") and parts.hostname and parts.port and "@" not in parts.netloc
    except ValueError:
        return None
    return parts if is_whole and address == f"{parts.scheme}://{parts.netloc}" else None


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
