import pytest

from torchmatrix.wheels.supplied import supply_warnings

NEEDED = ["libc.so.6", "libtorch_cuda.so", "libcudart.so.11.0", "libcublas.so.11", "libcudnn.so.8", "libcufft.so.10"]


@pytest.mark.parametrize(
    ("torch", "cuda", "lacking"),
    [
        ("1.11.0", "11.3", "libcublas.so.11, libcudnn.so.8, libcufft.so.10"),
        ("1.12.1", "10.2", "libcudnn.so.8, libcufft.so.10"),
        ("2.1.2", "11.8", "libcufft.so.10"),
        ("2.2.0", "11.8", None),
    ],
)
def test_what_an_old_torch_has_linked_in_statically_is_named(torch, cuda, lacking):
    said = [warning.partition(", which")[0] for warning in supply_warnings(NEEDED, torch, cuda)]
    assert said == ([f"the wheel needs {lacking}"] if lacking else [])
