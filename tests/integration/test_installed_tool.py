"""The tool as users get it: installed outside this checkout."""

import json
import os
import subprocess
import sys

import pytest

from support.programs import installed
from support.projects import ID
from support.tool import REPOSITORY
from torchmatrix.packages.pypi import run_uv


def uv(folder, *arguments):
    finished = run_uv(list(map(str, arguments)), print, folder)
    assert finished.code == 0, finished.tail


def from_wheel(folder):
    uv(folder, "build", "--python", sys.executable, "--out-dir", folder, REPOSITORY)
    return next(folder.glob("*.whl"))


def from_git(folder):
    installed("git")
    return f"git+{REPOSITORY.as_uri()}"


def install(folder, origin, project):
    """Returns a function that runs the installed command on a matrix for that project."""
    uv(folder, "venv", "--python", sys.executable, "venv")
    uv(folder, "pip", "install", "--python", "venv", origin(folder))
    (folder / "matrix.yaml").write_text(
        f"project: {project}\narchs: sm_86\ncombinations: {{cuda: 12.4, torch: 2.6.0}}\n"
    )
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*arguments):
        return json.loads(
            subprocess.check_output(["venv/bin/torchmatrix", *arguments, "--json"], cwd=folder, env=variables)
        )

    return run


def test_the_wheel_has_all_the_data_and_scripts_that_a_build_needs(tmp_path):
    run = install(tmp_path, from_wheel, REPOSITORY / "tests/projects/saxpy")
    assert run("dockerfiles")["written"] == [f"docker/{ID}.Dockerfile"]
    assert run("build")["results"][0]["status"] == "built"
    (tmp_path / "log").write_text(
        "RuntimeError: CUDA error: no kernel image is available for execution on the device\n"
    )
    assert run("explain", "log")["cause"] == "no-kernel-image"


@pytest.mark.long
@pytest.mark.parametrize("origin", [from_wheel, from_git])
def test_it_builds_a_project_from_pypi(tmp_path, origin):
    run = install(tmp_path, origin, "pypi:torchsort==0.1.10")
    (result,) = run("build")["results"]
    assert result["wheel"].startswith(f"dist/{ID}/torchsort/torchsort-0.1.10+cu124.torch2.6.0-cp311-cp311-manylinux_2_")
    assert run("audit", result["wheel"])["sass"] == ["sm_86"]
