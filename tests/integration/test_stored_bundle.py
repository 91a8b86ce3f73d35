"""A bundle that the first release made, and the results that it wrote then. They are never edited."""

import json
import shutil
import subprocess
import zipfile

import pytest

from support.projects import ID, environment_python
from support.tool import REPOSITORY, torchmatrix
from torchmatrix.records.evidence import read_runs

STORED = REPOSITORY / "tests/stored/1/bundle"


@pytest.mark.parametrize("runs_now", [False, True], ids=["stored results", "new results"])
def test_the_bundle_still_runs_and_its_results_import(tmp_path, runs_now):
    (folder := tmp_path / "dist" / ID / "tiny").mkdir(parents=True)
    wheel = json.loads(shutil.copy(STORED / "build.json", folder / "build.json").read_text())["wheel"]
    with zipfile.ZipFile(STORED / "tests.pyz") as bundle:
        (folder / wheel).write_bytes(bundle.read(f"wheels/{ID}/published/{wheel}"))
    if runs_now:
        subprocess.run([environment_python(), STORED / "tests.pyz"], cwd=tmp_path, check=True)
    torchmatrix("test", "--import", (tmp_path if runs_now else STORED) / "tests.results.json", cwd=tmp_path)
    (run,) = read_runs(folder)
    assert (run.engine, run.status, run.counts.passed) == ("bundle", "passed", 1)
