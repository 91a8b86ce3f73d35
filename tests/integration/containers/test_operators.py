"""Whole builds on the stand-in for each family of image that has a compiler."""

import json
import shutil
import subprocess
import sys

import pytest

from support.projects import append, build_record, edit
from support.standins import DISTRIBUTION, NEW_CONDA, OLD_CONDA, stand_in
from support.tool import REPOSITORY, torchmatrix
from torchmatrix.compat.versions import order
from torchmatrix.files.atomic import file_sha256

pytestmark = [pytest.mark.containers, pytest.mark.long]


@pytest.mark.parametrize("engine", ["docker", "podman"])
def test_the_operators_are_built_and_tested_from_the_committed_dockerfile(engine, tmp_path):
    combination = "cu124-torch2.6.0-py311"
    options = ["--engine", engine, "--base-image", stand_in(engine, NEW_CONDA), "--setup-network", "host"]
    nox = [sys.executable, "-m", "nox", "-s", "build", "--", combination, "--locked", "--json", "--out", tmp_path]
    ran = subprocess.run([*nox, *options], cwd=REPOSITORY, stdout=subprocess.PIPE, text=True)
    assert ran.returncode == 0, ran.stdout
    assert json.loads(ran.stdout)["tests"][0]["status"] == "passed"
    record = json.loads((tmp_path / combination / "torchmatrix-ops/build.json").read_text())
    assert record["base"]["dockerfile_sha256"] == file_sha256(REPOSITORY / f"docker/{combination}.Dockerfile")
    sass = [f"sm_{arch}" for arch in (52, 61, 70, 75, 80, 86, 89, 90)]
    assert (record["engine"], record["sass"], record["ptx"], record["warnings"]) == (engine, sass, sass[-1:], [])
    assert "-py3-none-manylinux_" in record["wheel"]
    assert order(record["glibc"]) <= (2, 28)


@pytest.mark.parametrize("kind", [OLD_CONDA, NEW_CONDA, DISTRIBUTION], ids=lambda kind: kind.name)
def test_the_operators_are_built_and_tested_on_each_family(kind, tmp_path):
    stand_in("docker", kind)
    for folder in ("csrc", "pkg/ops", "tests/ops", "tests/stored/1/modules"):
        shutil.copytree(REPOSITORY / folder, tmp_path / folder)
    (tmp_path / "matrix.yaml").write_text(
        f"subdirectory: pkg/ops\narchs: [sm_86]\ncombinations: [{{{kind.entry}}}]\n"
        "test: {command: pytest tests/ops, requires: [pytest], sources: [tests]}\n"
    )
    ran = torchmatrix("build", "--test", "--json", "--engine", "docker", cwd=tmp_path)
    assert ran.json["tests"][0]["status"] == "passed"
    record = json.loads(next(tmp_path.glob("dist/*/*/build.json")).read_text())
    assert (record["base"]["image"], record["sass"]) == (kind.tag, ["sm_86"])
    assert [warning[:9] for warning in record["warnings"]] == (["nvcc 11.2"] if kind is OLD_CONDA else [])
    assert order(record["glibc"]) <= (2, 28)


def test_a_python_module_is_built_for_a_distributions_own_python_and_rebuilt_to_the_same_bytes(project):
    stand_in("docker", DISTRIBUTION)
    edit(project / "matrix.yaml", 'cuda: "12.4", torch: "2.6.0"', DISTRIBUTION.entry)
    append(project / "module.cpp", "#include <cmath>\ndouble power(double x) { return std::pow(x, x); }\n")
    torchmatrix("build", "--test", "--engine", "docker", cwd=project)
    assert build_record(project, combination="cu130-torch2.11.0-py313")["glibc"] == "2.17"
    torchmatrix("verify", cwd=project)


def test_a_wheel_that_needs_what_an_old_torch_from_pip_lacks_gets_a_warning(project):
    stand_in("docker", OLD_CONDA)
    edit(project / "matrix.yaml", 'cuda: "12.4", torch: "2.6.0"', OLD_CONDA.entry)
    edit(project / "setup.py", '"kernel.cu"]', '"kernel.cu"], libraries=["cusparse"]')
    append(project / "module.cpp", "#include <cusparse.h>\nvoid make(cusparseHandle_t* h) { cusparseCreate(h); }\n")
    assert "needs libcusparse.so.11, which not every" in torchmatrix("build", "--engine", "docker", cwd=project).err
