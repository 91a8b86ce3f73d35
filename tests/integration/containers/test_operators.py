"""`nox -s build` on this repository, from its committed Dockerfiles, on stand-ins for both families of images."""

import json
import subprocess
import sys

import pytest

from support.projects import build_record, edit
from support.standins import CONDA, CUDA_11, DEBIAN, SYSTEM, stand_in
from support.tool import REPOSITORY, torchmatrix
from torchmatrix.compat.versions import order
from torchmatrix.storage import file_sha256

pytestmark = [pytest.mark.containers, pytest.mark.long]


@pytest.mark.parametrize(
    ("engine", "kind", "combination", "archs"),
    [
        ("docker", CONDA, "cu124-torch2.6.0-py311", "52 61 70 75 80 86 89 90"),
        ("docker", SYSTEM, "cu130-torch2.11.0-py312", "75 80 86 89 90"),
        ("docker", CUDA_11, "cu117-torch2.0.1-py310", "52 61 70 75 80 86"),
        ("podman", CONDA, "cu124-torch2.6.0-py311", "52 61 70 75 80 86 89 90"),
    ],
    ids=["docker-conda", "docker-system", "docker-cuda-11", "podman-conda"],
)
def test_the_operators_are_built_and_tested(engine, kind, combination, archs, tmp_path):
    options = ["--engine", engine, "--base-image", stand_in(engine, kind), "--setup-network", "host"]
    nox = [sys.executable, "-m", "nox", "-s", "build", "--", combination, "--locked", "--json", "--out", tmp_path]
    ran = subprocess.run([*nox, *options], cwd=REPOSITORY, stdout=subprocess.PIPE, text=True)
    assert ran.returncode == 0, ran.stdout
    assert json.loads(ran.stdout)["tests"][0]["status"] == "passed"
    record = json.loads((tmp_path / combination / "torchmatrix-ops/build.json").read_text())
    assert record["base"]["dockerfile_sha256"] == file_sha256(REPOSITORY / f"docker/{combination}.Dockerfile")
    sass = [f"sm_{arch}" for arch in archs.split()]
    assert (record["engine"], record["sass"], record["ptx"]) == (engine, sass, sass[-1:])
    assert [warning[:9] for warning in record["warnings"]] == (["nvcc 11.8"] if kind is CUDA_11 else [])
    assert "-py3-none-manylinux_" in record["wheel"]
    assert order(record["glibc"]) <= (2, 28)


def test_a_python_module_is_built_for_a_distributions_own_python_and_rebuilt_to_the_same_bytes(project):
    entry = f'cuda: "13.0", torch: "2.11.0", python: "3.13", image: "{stand_in("docker", DEBIAN)}"'
    edit(project / "matrix.yaml", 'cuda: "12.4", torch: "2.6.0"', entry)
    torchmatrix("build", "--test", "--engine", "docker", cwd=project)
    assert build_record(project, combination="cu130-torch2.11.0-py313")["glibc"] == "2.17"
    torchmatrix("verify", cwd=project)
