"""`lock`, with the real resolvers."""

import json
import re
import shutil

import pytest

from support.projects import ID, build_record, copy_project, edit
from support.services import free_port
from support.tool import REPOSITORY, torchmatrix
from torchmatrix.engines.cuda_home import lacking_libraries
from torchmatrix.packages.conda import resolve_conda
from torchmatrix.packages.recipe import toolchain_requests


@pytest.fixture(scope="module")
def locked_once(tmp_path_factory):
    project = copy_project(tmp_path_factory.mktemp("locked"))
    edit(project / "matrix.yaml", "combinations:\n", "combinations:\n  - {cuda: 11.8, torch: 2.6}\n")
    edit(project / "matrix.yaml", "[pytest]", '[pytest, "six==1.15.0", torchvision]')
    return project, torchmatrix("lock", "--json", cwd=project).json


@pytest.fixture
def locked(locked_once, tmp_path):
    return shutil.copytree(locked_once[0], tmp_path / "locked")


def pins(project, part, combination=ID):
    lock = json.loads((project / "matrix.lock").read_text())
    return lock["sets"][lock["combinations"][combination][part]]["packages"]


def test_the_lock_has_hashes_and_no_url(locked_once):
    project = locked_once[0]
    for folder in (project, REPOSITORY):
        assert not re.search(r"://|\.org|\.com", (folder / "matrix.lock").read_text())
    assert re.fullmatch(r"[0-9a-f]{64}", pins(project, "torch")["torch==2.6.0"])
    assert any(name.startswith("linux-64/cuda-nvcc-impl-12.4.") for name in pins(project, "cuda"))
    assert torchmatrix("plan", cwd=project).err == ""


def test_a_tool_that_depends_on_torch_gets_the_version_that_suits_and_brings_no_torch(locked_once):
    tools = pins(locked_once[0], "tools")
    assert "torchvision==0.21.0" in tools
    assert not [name for name in tools if name.startswith(("torch==", "nvidia", "sympy"))]


def test_what_cannot_be_resolved_is_absent_and_reported(locked_once):
    project, report = locked_once
    other = "cu118-torch2.6.0-py311"
    assert {(item["id"], item["part"]) for item in report["unresolved"]} == {
        (ID, "image"),
        (other, "image"),
        (other, "cuda"),
        (other, "torch"),
    }
    with pytest.raises(KeyError):
        pins(project, "torch", other)


def test_a_stale_lock_is_an_error_and_locking_again_keeps_the_pins_until_upgrade(locked):
    edit(locked / "matrix.yaml", '"six==1.15.0"', "six")
    for command in ("build", "dockerfiles"):
        assert "the lock is stale" in torchmatrix(command, cwd=locked, code=2).err
    torchmatrix("lock", cwd=locked)
    assert "six==1.15.0" in pins(locked, "tools")
    torchmatrix("lock", "--upgrade", cwd=locked)
    assert "six==1.15.0" not in pins(locked, "tools")


def test_a_current_lock_needs_no_network(locked):
    before = (locked / "matrix.lock").read_bytes()
    nowhere = f"http://127.0.0.1:{free_port()}"
    torchmatrix("lock", cwd=locked, env={"PIP_INDEX_URL": nowhere, "TORCHMATRIX_CONDA_CHANNEL": nowhere})
    assert (locked / "matrix.lock").read_bytes() == before


def test_requirements_that_conflict_are_bad_input_and_the_lock_is_kept(locked):
    before = (locked / "matrix.lock").read_bytes()
    edit(locked / "matrix.yaml", "torchvision", "torchvision==0.20.0")
    assert "torchvision" in torchmatrix("lock", cwd=locked, code=2).err
    assert (locked / "matrix.lock").read_bytes() == before


def test_a_locked_build_uses_the_pins_and_a_hash_that_differs_stops_it(project):
    torchmatrix("lock", cwd=project)
    lock = project / "matrix.lock"
    text = lock.read_text()
    for package in ("linux-64/libstdcxx-ng-7", "iniconfig=="):
        lock.write_text(re.sub(rf'("{package}[^"]*": ")[^"]+', rf"\g<1>{'0' * 64}", text))
        assert "torchmatrix lock --upgrade" in torchmatrix("build", cwd=project, code=1).err
    lock.write_text(text)
    assert "warning" not in torchmatrix("build", "--locked", cwd=project).err
    record = build_record(project)
    assert (record["unlocked"], record["pins"]["torch"]) == ([], pins(project, "torch"))
    assert lock.read_text() == text


@pytest.mark.parametrize("cuda", ["12.8", "12.9"])
def test_the_libraries_that_condas_torch_lacks_can_be_had_for_a_recent_cuda(cuda):
    pins = resolve_conda(toolchain_requests(cuda, 11, libraries=lacking_libraries([]))["cuda"], {})
    assert any(file.startswith("linux-64/libcusolver-dev-") for file in pins)
