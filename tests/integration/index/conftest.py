import shutil

import pytest

from support.browser import chromium
from support.projects import copy_project, environment_python
from support.serving import serving
from support.tool import torchmatrix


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


@pytest.fixture(scope="session")
def two_torches(built_once, built_for_newer_torch, tmp_path_factory):
    """A server with one index of both builds, published from their merged dist/ folders, far from any matrix."""
    folder = tmp_path_factory.mktemp("two-torches")
    for shard in (built_once, built_for_newer_torch):
        shutil.copytree(shard / "dist", folder / "dist", dirs_exist_ok=True)
    torchmatrix("publish", "--to", "site/wheels", cwd=folder)
    with serving(folder / "site") as server:
        server.index = f"{server.url}/wheels/"
        yield server


@pytest.fixture(scope="session")
def page(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("chromium")) as opened:
        yield opened
