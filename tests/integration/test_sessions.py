"""The nox sessions, and this repository's own extension through them."""

import json
import subprocess
import sys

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


def test_nox_builds_the_operators_for_eight_archs_and_tests_them(tmp_path):
    ran = subprocess.run(
        [*NOX, "--", "--locked", "--json", "--out", tmp_path], cwd=REPOSITORY, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    (tests,) = json.loads(ran.stdout)["tests"]
    assert (tests["status"], tests["counts"]["failed"]) == ("passed", 0)
    record = json.loads((tmp_path / ID / "torchmatrix-ops/build.json").read_text())
    assert record["sass"] == ["sm_52", "sm_61", "sm_70", "sm_75", "sm_80", "sm_86", "sm_89", "sm_90"]
    assert (record["ptx"], record["adjustments"], record["warnings"]) == (["sm_90"], [], [])
    assert "+cu124.torch2.6.0-py3-none-manylinux_2_" in record["wheel"]
