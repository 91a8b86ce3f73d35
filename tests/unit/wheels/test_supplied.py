import pytest

from support.repositories import write_files
from torchmatrix.engines.cuda_home import lacking_libraries
from torchmatrix.matrix.matrix import read_matrix
from torchmatrix.packages.recipe import requests_for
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


@pytest.mark.parametrize(("torch", "is_lacking"), [("2.15.0", False), ("2.16.0", True)])
def test_curand_is_fetched_and_warned_of_once_torch_no_longer_brings_it(torch, is_lacking, tmp_path):
    assert len(list(supply_warnings(["libcurand.so.10", "libcublas.so.13"], torch, "13.2"))) == is_lacking
    (tmp_path / "matrix.yaml").write_text(f'combinations: [{{cuda: "13.2", torch: "{torch}", image: own}}]')
    (combination,) = read_matrix(tmp_path).combinations
    assert ("libcurand-dev" in requests_for(combination, [])["cuda"].specs) == is_lacking


def test_only_the_libraries_whose_headers_are_missing_are_fetched(tmp_path):
    write_files(tmp_path, {f"nvidia/cu13/include/{name}.h": "" for name in ("cublas_v2", "cusolverDn", "cusparse")})
    assert lacking_libraries([tmp_path]) == ["libcurand"]
