import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.tool import torchmatrix
from torchmatrix.host.cache import cached_folder, scratch_folder


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHMATRIX_CACHE", str(tmp_path))


def killed_in(code):
    die = "def die(folder): (folder / 'half').touch(); os.kill(os.getpid(), 9)"
    script = f"import os\nfrom torchmatrix.host.cache import *\n{die}\n{code}"
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9


def test_a_folder_is_filled_once_however_many_want_it_at_once():
    fills = []
    with ThreadPoolExecutor(8) as pool:
        folders = set(pool.map(lambda _: cached_folder("kind", "name", fills.append), range(8)))
    assert list(folders) == fills


def test_a_folder_whose_filling_was_killed_is_filled_anew():
    killed_in("cached_folder('kind', 'name', die)")
    folder = cached_folder("kind", "name", lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.glob("[a-z]*")] == ["whole"]


def test_the_scratch_of_a_killed_run_is_removed_and_that_of_a_live_one_is_not(tmp_path):
    with scratch_folder() as live:
        killed_in("with scratch_folder() as folder: die(folder)")
        assert list(tmp_path.rglob("half"))
        with scratch_folder():
            assert live.is_dir()
            assert not list(tmp_path.rglob("half"))
        assert "another torchmatrix" in torchmatrix("clean", env={"PATH": ""}, code=3).err
