"""A real wheel for torch's stable ABI, from an index into an environment with a later torch and CUDA."""

import json
import shutil

import pytest

from support.projects import append, environment_python
from support.tool import REPOSITORY, torchmatrix
from support.user_pythons import new_venv

pytestmark = pytest.mark.long


def test_it_goes_up_once_and_install_takes_it_for_a_later_torch(tmp_path):
    ignored = shutil.ignore_patterns("dist", "__pycache__")
    project = shutil.copytree(REPOSITORY / "examples/stable_abi", tmp_path / "shrink", ignore=ignored)
    torchmatrix("build", cwd=project)
    torchmatrix("publish", "--to", site := tmp_path / "site", cwd=project)
    (wheel,) = json.loads((site / "manifest.json").read_text())["wheels"]
    assert (wheel["torch"], wheel["torch_range"]) == ("2.11.0", ">=2.10")
    assert wheel["wheel"] in (site / "cu132/torch2.15.0/shrink/index.html").read_text()

    append(project / "matrix.yaml", "default: [cu132]\n")
    user = new_venv(tmp_path / "venv", python := environment_python(project)).see_packages(python)
    ran = torchmatrix("install", "shrink", "--index", site, "--python", user.python)
    assert ran.out.startswith("installed shrink 1.0+cu130.torch2.11.0\n`import shrink` works") and "CUDA" not in ran.err
    assert user.run("import torch; print(torch.__version__)").stdout.startswith("2.15.0")
