import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from torchmatrix.cluster.address import checked_address, is_trusted
from torchmatrix.errors import BadInput


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("localhost:8786", "tcp://localhost:8786"),
        (" tcp://127.0.0.1:8786\n", "tcp://127.0.0.1:8786"),
        ("[::1]:8786", "tcp://[::1]:8786"),
        ("tls://head-node:8786", "tls://head-node:8786"),
    ],
)
def test_loopback_and_tls_are_accepted(text, address):
    assert checked_address(text) == address


@pytest.mark.parametrize("text", ["head-node:8786", "tcp://0.0.0.0:8786", "localhost.example:1", "127.0.0.1.example:1"])
def test_another_machine_needs_tls(text):
    with pytest.raises(BadInput, match="could put code into your wheels"):
        checked_address(text)


@pytest.mark.parametrize(
    "text",
    ["", "localhost", "ws://localhost:1", "tls://a:b", "tls://a:1/x", "a@localhost:1", "[::1:1", "tcp://tls://a:1"],
)
def test_what_is_no_address_is_called_so(text):
    with pytest.raises(BadInput, match="not the address"):
        checked_address(text)


@settings(derandomize=True, deadline=None)
@given(st.ip_addresses(v=4), st.integers(1, 65535))
def test_without_tls_only_loopback_is_trusted(host, port):
    assert is_trusted(f"tcp://{host}:{port}") == str(host).startswith("127.")
    assert is_trusted(f"tls://{host}:{port}")
