import pytest

from torchmatrix.errors import BadInput
from torchmatrix.matrix.matrix import read_matrix


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("matrix") / "matrix.yaml"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_matrix(path)

    return read


@pytest.fixture(scope="session")
def refusal(read):
    """The line and the message of the error."""

    def refusal(content):
        with pytest.raises(BadInput) as caught:
            read(content)
        file, _, line = caught.value.place.rpartition(":")
        assert file.endswith("matrix.yaml")
        assert caught.value.fix
        return int(line), f"{caught.value.cause} {caught.value.fix}"

    return refusal
