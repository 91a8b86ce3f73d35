"""What real pip, uv and Poetry take from an index. Its wheels, and the torch that is installed, are stand-ins."""

import json
import os
import shlex
import subprocess
import sys
from functools import partial

import pytest
from uv import find_uv_bin

from support.indexes import index_of
from support.programs import from_conda_forge
from support.serving import serving
from support.tool import torchmatrix
from support.user_pythons import new_venv, tiny_wheel
from torchmatrix.files.toml import read_toml

TOOLS = ["pip", "uv"]


@pytest.fixture
def server(tmp_path):
    """It serves the index in `whl`, and in `simple` a stand-in for PyPI that has torch."""
    for torch in ("2.6.0", "2.11.0", "2.15.0"):
        tiny_wheel(tmp_path / "simple", "torch", torch)
    with serving(tmp_path) as running:
        yield running


@pytest.fixture
def install(server, tmp_path):
    """Installs into a venv with that torch. Returns the version of ext that it then has, and what was printed."""

    def run(tool, torch, *words):
        user = new_venv(tmp_path / f"venv{len(list(tmp_path.glob('venv*')))}", sys.executable)
        user.add(tmp_path / f"simple/torch/torch-{torch}-py3-none-any.whl")
        command = {
            "pip": [sys.executable, "-m", "pip", "--isolated", "--python", user.python, "install", "--no-cache-dir"],
            "uv": [find_uv_bin(), "pip", "install", "--no-config", "--python", user.python, "--no-cache"],
        }[tool]
        variables = {name: text for name, text in os.environ.items() if not name.startswith(("UV_", "PIP_"))}
        done = subprocess.run(
            [*command, "--index-url", f"{server.url}/simple", *words],
            env=variables | {"PIP_CONFIG_FILE": os.devnull},
            capture_output=True,
            text=True,
        )
        versions = {path.stem.partition("-")[0]: path.stem.partition("-")[2] for path in user.site.glob("*.dist-info")}
        assert versions["torch"] == torch
        return versions.get("ext"), done.stdout + done.stderr

    return run


@pytest.mark.parametrize("tool", TOOLS)
def test_a_yanked_version_is_taken_only_when_it_is_pinned(server, install, tmp_path, tool):
    index_of(tmp_path / "whl", {"release": "1.0"}, {"release": "1.1"})
    torchmatrix("yank", "ext==1.1", "--to", tmp_path / "whl", "--reason", 'wrong <b> on "sm_75"')
    run, pair = partial(install, tool, "2.6.0"), f"{server.url}/whl/cu124/torch2.6.0"
    assert run("ext", "--find-links", f"{server.url}/whl/")[0] == "1.0+cu124.torch2.6.0"
    assert run("ext", "--extra-index-url", pair)[0] == "1.0+cu124.torch2.6.0"
    version, said = run("ext==1.1+cu124.torch2.6.0", "--find-links", f"{pair}/ext/index.html")
    assert version == "1.1+cu124.torch2.6.0" and 'wrong <b> on "sm_75"' in said


@pytest.mark.parametrize("tool", TOOLS)
def test_a_wheel_for_the_stable_abi_installs_from_a_later_torchs_page(server, install, page, tmp_path, tool):
    index_of(tmp_path / "whl", {"torch": "2.10.0", "cuda": "13.0", "torch_range": ">=2.10", "cxx11_abi": True})
    page.open(f"{server.url}/whl/")
    page.choose(torch="2.15.0", cuda="13.2")
    words = shlex.split(page.text(tool).partition(" install ")[2])
    assert "/cu132/torch2.15.0/" in words[2]
    assert install(tool, "2.15.0", *words)[0] == "1.0+cu130.torch2.10.0"


@pytest.mark.parametrize("tool", TOOLS)
def test_the_recipes_for_requirements_and_for_a_dependent_package_work(server, install, page, tmp_path, tool):
    index_of(tmp_path / "whl", {}, {"torch": "2.11.0", "cuda": "13.0"})
    page.open(f"{server.url}/whl/")
    page.choose(torch="2.6.0")
    (tmp_path / "requirements.txt").write_text(page.text("requirements"))
    assert install(tool, "2.6.0", "-r", tmp_path / "requirements.txt")[0] == "1.0+cu124.torch2.6.0"

    page.choose(torch="2.11.0")
    (tmp_path / "dependent.toml").write_text(recipe := page.text("dependent"))
    tiny_wheel(tmp_path / "simple", "my-project", "1", *read_toml(tmp_path / "dependent.toml")["dependencies"])
    words = shlex.split(recipe.rpartition("# pip install ")[2])
    assert install(tool, "2.6.0", *words)[0] == "1.0+cu124.torch2.6.0"


@pytest.mark.long
def test_the_recipe_for_poetry_locks_that_wheel_and_that_torch(server, page, tmp_path):
    index_of(tmp_path / "whl", {}, {"torch": "2.11.0", "cuda": "13.0"})
    page.open(f"{server.url}/whl/")
    page.choose(torch="2.6.0", python="3.11")
    mirror = f'\n[[tool.poetry.source]]\nname = "mirror"\nurl = {json.dumps(f"{server.url}/simple")}\n'
    (tmp_path / "pyproject.toml").write_text(page.text("poetry") + mirror)
    tools = from_conda_forge("poetry", "python=3.11") / "bin"
    variables = {"PATH": f"{tools}:{os.environ['PATH']}", "HOME": str(tmp_path), "POETRY_KEYRING_ENABLED": "false"}
    subprocess.run([tools / "poetry", "lock"], cwd=tmp_path, env=variables, check=True)
    locked = {package["name"]: package["version"] for package in read_toml(tmp_path / "poetry.lock")["package"]}
    assert locked == {"ext": "1.0+cu124.torch2.6.0", "torch": "2.6.0"}
