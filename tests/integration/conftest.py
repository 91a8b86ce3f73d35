import shutil

import pytest

from support.projects import copy_project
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
