"""The fast build against the plain one, on torch's real headers. test_pruned_headers.py has traps on made-up ones."""

import json
import os
import subprocess
import uuid
import zipfile

import pytest

from support.projects import append, build_record, copy_project, environment_python, wheel_of
from support.tool import torchmatrix
from torchmatrix.wheels.kernels import code_differences, wheel_code

pytestmark = pytest.mark.xdist_group("real-headers")


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """The plain build's wheel, and the fast build's."""
    # Text that no compiler cache has seen, so that the pruner must run.
    unseen = f'extern "C" const char* unseen() {{ return "{uuid.uuid4()}"; }}\n'
    made = []
    for options, how in ((["--plain"], "stock"), ([], "pruned")):
        project = copy_project(tmp_path_factory.mktemp(how), "torch_api")
        append(project / "ops.cu", unseen)
        torchmatrix("build", *options, cwd=project)
        files = build_record(project, "torch-api")["files"]
        assert [file["how"] for file in files if file["file"] == "ops.cu"] == [how]
        made.append(wheel_of(project, "torch-api"))
    return made


def observed(wheel, folder):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    command = [environment_python(), "-B", wheel.parents[3] / "observe.py"]
    return json.loads(subprocess.check_output(command, env={**os.environ, "PYTHONPATH": str(folder)}))


def test_the_kernels_are_identical(wheels):
    plain, fast = map(wheel_code, wheels)
    targets = [target for _, target, kernel in plain if "sum_squares" in kernel]
    assert sorted(targets) == 4 * ["compute_86"] + 4 * ["sm_86"]
    assert code_differences(plain, fast) == []


def test_the_host_code_behaves_the_same(wheels, tmp_path):
    plain, fast = observed(wheels[0], tmp_path / "plain"), observed(wheels[1], tmp_path / "fast")
    assert fast == plain
    assert plain["float"] == plain["operator"] == ["tensor(25.)"]
    assert plain["bfloat16"] == ["tensor(512., dtype=torch.bfloat16)"]
    assert plain["gradient"] == ["tensor([2., 4.])"]
    assert plain["wrong shape"] == ["ValueError: expected a vector, got [2, 3] of Float"]
    assert "not implemented for 'Int'" in plain["wrong dtype"][0]
    assert "CPUFloatType{2}" in plain["containers and a warning"][0]
