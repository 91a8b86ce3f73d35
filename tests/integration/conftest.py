import shutil

import pytest

from support.projects import copy_project, environment_python
from support.tool import torchmatrix
from torchmatrix.host.cache import scratch_folder


@pytest.fixture
def project(tmp_path):
    """A copy of saxpy, not yet built."""
    return copy_project(tmp_path / "project")


@pytest.fixture
def beside_cache():
    """A folder on the cache's disk, so that torch can be hard-linked into it."""
    with scratch_folder() as folder:
        yield folder


@pytest.fixture(scope="session")
def built_once(tmp_path_factory):
    """saxpy, built and tested with the local engine. Tests only read it."""
    folder = copy_project(tmp_path_factory.mktemp("built"))
    torchmatrix("build", "--test", cwd=folder)
    return folder


@pytest.fixture
def built(built_once, tmp_path):
    """A copy of that, to change."""
    return shutil.copytree(built_once, tmp_path / "built")


@pytest.fixture(scope="session")
def built_for_newer_torch(tmp_path_factory):
    folder = copy_project(tmp_path_factory.mktemp("newer"))
    (folder / "matrix.yaml").write_text(
        'combinations: [{cuda: "13.0", torch: "2.11.0", python: "3.12", archs: [sm_90]}]\ntest: {requires: [pytest]}\n'
    )
    torchmatrix("build", cwd=folder)
    return folder


@pytest.fixture(scope="session")
def pythons(built_for_newer_torch):
    """The tool's own environments, by their torch. Nothing may be installed into them."""
    return {"2.6.0": environment_python(), "2.11.0": environment_python(built_for_newer_torch)}
