import shutil

import pytest

from support.browser import chromium
from support.serving import serving
from support.tool import torchmatrix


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
