"""The nox sessions, and this repository's own extension through them."""

import json
import shutil
import subprocess
import sys

import pytest
import yaml

from support.projects import ID
from support.tool import REPOSITORY

NOX = [sys.executable, "-m", "nox"]


def test_a_tiny_noxfile_gives_another_project_the_sessions(project):
    (project / "noxfile.py").write_text("from torchmatrix.sessions import register\n\nregister()\n")
    listed = subprocess.check_output([*NOX, "--list"], cwd=project, text=True)
    sessions = [line.split()[:2] for line in listed.splitlines() if line.startswith(("* ", "- "))]
    assert sessions == [["*", "build"], ["-", "test"], ["-", "shell"], ["-", "publish"], ["-", "dockerfiles"]]
    assert (
        subprocess.run([*NOX, "-s", "dockerfiles", "--", "--check"], cwd=project, capture_output=True).returncode == 1
    )
    assert subprocess.check_output([*NOX, "-s", "shell", "--", "--", "echo", "a b"], cwd=project, text=True) == "a b\n"


def built_and_tested(out, *options):
    """The record of the operators' wheel, which a bare `nox` builds and tests."""
    ran = subprocess.run(
        [*NOX, "--", "--locked", "--json", "--out", out, *options], cwd=REPOSITORY, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    (tests,) = json.loads(ran.stdout)["tests"]
    assert (tests["status"], tests["counts"]["failed"]) == ("passed", 0)
    record = json.loads((out / ID / "torchmatrix-ops/build.json").read_text())
    assert (record["adjustments"], record["warnings"]) == ([], [])
    assert "+cu124.torch2.6.0-py3-none-manylinux_2_" in record["wheel"]
    return record


def test_nox_builds_the_operators_for_one_arch_and_tests_them(tmp_path):
    matrix = yaml.safe_load((REPOSITORY / "matrix.yaml").read_text())
    (tmp_path / "matrix.yaml").write_text(yaml.safe_dump(matrix | {"project": str(REPOSITORY), "archs": ["sm_75"]}))
    shutil.copy(REPOSITORY / "matrix.lock", tmp_path)
    assert built_and_tested(tmp_path / "dist", "--matrix", tmp_path / "matrix.yaml")["sass"] == ["sm_75"]


@pytest.mark.long
def test_nox_builds_the_operators_for_eight_archs_and_tests_them(tmp_path):
    record = built_and_tested(tmp_path)
    assert record["sass"] == ["sm_52", "sm_61", "sm_70", "sm_75", "sm_80", "sm_86", "sm_89", "sm_90"]
    assert record["ptx"] == ["sm_90"]
