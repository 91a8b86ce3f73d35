"""`merge`, on saxpy as it was really built for two torch versions, with the real pip, uv and twine."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest

from support.dists import add_wheel
from support.projects import copy_project, environment_python, wheel_of
from support.tool import REPOSITORY, torchmatrix
from support.user_pythons import new_venv
from torchmatrix.packages.pypi import run_uv
from torchmatrix.pipeline import merge as merging
from torchmatrix.records.evidence import read_runs
from torchmatrix.wheels.wheel import unpacked

OLD, NEW = "cu124-torch2.6.0-py312", "cu130-torch2.11.0-py312"
LABELS = ["cu124.torch2.6.0", "cu130.torch2.11.0"]
MERGED = "dist/pypi/saxpy-1.0-cp312-cp312-manylinux_2_24_x86_64.whl"
"""The platform tag is the higher of the two builds'."""
CALL = "import saxpy, torch; print(saxpy._C.__file__.split('/')[-3]); saxpy.saxpy_(1, torch.ones(0), torch.ones(0))"


@pytest.fixture(scope="module")
def project(built_for_newer_torch, tmp_path_factory):
    """saxpy for two torch versions under one Python, merged."""
    folder = copy_project(tmp_path_factory.mktemp("merged"))
    old = '{cuda: "12.4", torch: "2.6.0", python: "3.12", archs: [sm_61, sm_86]}'
    new = '{cuda: "13.0", torch: "2.11.0", python: "3.12", archs: [sm_90]}'
    test = "{command: pytest tests, requires: [pytest], sources: [tests]}"
    (folder / "matrix.yaml").write_text(f"combinations: [{old}, {new}]\ndefault: [{OLD}]\ntest: {test}\n")
    torchmatrix("build", cwd=folder)
    shutil.copytree(built_for_newer_torch / "dist", folder / "dist", dirs_exist_ok=True)
    ran = torchmatrix("merge", "--to", "dist/pypi", "--json", cwd=folder)
    assert [(each["wheel"], each["builds"]) for each in ran.json["results"]] == [(MERGED, LABELS)]
    assert ran.err == ""
    return folder


@pytest.fixture
def copy(project, tmp_path):
    return shutil.copytree(project, tmp_path / "copy")


def test_it_holds_the_binaries_unchanged_requires_any_torch_and_suits_twine(project):
    with zipfile.ZipFile(project / MERGED) as merged:
        for name, label in zip((OLD, NEW), LABELS, strict=True):
            with zipfile.ZipFile(wheel_of(project, combination=name)) as own:
                (binary,) = (each for each in own.namelist() if each.endswith(".so"))
                assert merged.read(f"_saxpy_builds/{label}/{binary}") == own.read(binary)
    with unpacked(project / MERGED) as wheel:
        metadata = wheel.headers("METADATA")
    assert (metadata["Version"], metadata.get_all("Requires-Dist")) == ("1.0", ["torch"])
    subprocess.run([sys.executable, "-m", "twine", "check", project / MERGED], check=True)


def test_merging_again_gives_the_same_bytes(project, tmp_path):
    (result,) = merging.merge(project / "dist", [], tmp_path, print)
    assert result.wheel.read_bytes() == (project / MERGED).read_bytes()


def installed_by(installer, name, project, base, folder):
    """A venv with the torch of `base`, what it held before, and the names that the installer added or removed."""
    user = new_venv(folder / "venv", base).link_packages(base)
    before, install = set(user.site.iterdir()), ["pip", "install", "--no-cache-dir", "--find-links", "dist/pypi"]
    if installer == "pip":
        subprocess.run([user.python, "-B", "-m", *install, "--no-index", name], cwd=project, check=True)
    else:
        assert run_uv([*install, "--no-index", "--python", user.python, name], print, project).code == 0
    return user, before, {each.name for each in before ^ set(user.site.iterdir())}


def with_other_torch(user, old_packages, base, folder):
    for path in old_packages:
        path.rename(folder / path.name)
    return user.see_packages(base)


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "keys", "call"),
    [
        ("torchmatrix_ops", {"project": str(REPOSITORY), "subdirectory": "pkg/ops"}, "taylor_softmax(x[:1] * 0)"),
        ("torchsort", {"project": "pypi:torchsort==0.1.10"}, "soft_rank(x[None, :1])"),
        ("torch_scatter", {"project": "pypi:torch-scatter==2.1.2"}, "scatter_min(x, torch.tensor([0, 0]))[0]"),
    ],
    ids=["operators", "torchsort", "torch-scatter"],
)
def test_real_projects(name, keys, call, project, pythons, beside_cache, tmp_path):
    rows = [{"cuda": cuda, "torch": torch, "python": "3.12"} for cuda, torch in (("12.4", "2.6.0"), ("13.0", "2.11.0"))]
    (tmp_path / "matrix.yaml").write_text(json.dumps({**keys, "archs": ["sm_90"], "combinations": rows}))
    torchmatrix("build", "--all", cwd=tmp_path)
    (result,) = torchmatrix("merge", "--to", "dist/pypi", "--json", cwd=tmp_path).json["results"]
    subprocess.run([sys.executable, "-m", "twine", "check", tmp_path / result["wheel"]], check=True)
    code = f"import torch, {name} as p; x = torch.tensor([1., 2.]); print(p.__file__.split('/')[-3], p.{call}.item())"
    bases = [environment_python(project), pythons["2.11.0"]]
    for installer, first in (("pip", 0), ("uv", 1)):
        (folder := beside_cache / installer).mkdir()
        user, before, changed = installed_by(installer, name, tmp_path, bases[first], folder)
        assert all(name in each for each in changed)
        assert user.run(code).stdout.split() == [LABELS[first], "1.0"]
        user = with_other_torch(user, before, bases[1 - first], folder)
        assert user.run(code).stdout.split() == [LABELS[1 - first], "1.0"]


@pytest.mark.parametrize(("installer", "first"), [("pip", 0), ("uv", 1)])
def test_an_installer_leaves_torch_alone_and_the_wheel_follows_a_change_of_torch(
    project, pythons, beside_cache, installer, first
):
    bases, then = [environment_python(project), pythons["2.11.0"]], 1 - first
    user, before, changed = installed_by(installer, "saxpy", project, bases[first], beside_cache)
    assert changed == {"saxpy", "saxpy-1.0.dist-info", "_saxpy_builds"}
    ran = with_other_torch(user, before, bases[then], beside_cache).run(CALL)
    assert ran.stdout.strip() == LABELS[then] and ran.stderr.endswith("expected a positive length, got 0\n")
    if installer == "pip":
        ran = torchmatrix("doctor", "saxpy", "--python", user.python, "--json", env={"CUDA_VISIBLE_DEVICES": ""})
        assert [each["cause"] for each in ran.json["findings"]] == ["no-gpu"]
        assert ran.json["facts"]["GPU code"] == "sm_90 and PTX sm_90"


def test_a_labelled_wheel_under_the_other_torch_gives_a_sentence(project, pythons, tmp_path):
    user = new_venv(tmp_path / "venv", pythons["2.11.0"]).see_packages(pythons["2.11.0"])
    said = user.add(wheel_of(project, combination=OLD)).run("import saxpy").stderr.splitlines()[-1]
    assert said.startswith(
        "ImportError: saxpy 1.0+cu124.torch2.6.0 was built for torch 2.6.0 with CUDA 12.4, "
        "and does not load under torch 2.11.0 with CUDA 13.0"
    )


def test_audit_shows_each_build_and_finds_one_that_is_missing(project, tmp_path):
    builds = torchmatrix("audit", project / MERGED, "--json").json["builds"]
    assert [(each["label"], each["sass"]) for each in builds] == [
        (LABELS[0], ["sm_61", "sm_86"]),
        (LABELS[1], ["sm_90"]),
    ]
    with unpacked(project / MERGED) as wheel:
        shutil.rmtree(wheel.root / "_saxpy_builds" / LABELS[0])
        assert f"the build {LABELS[0]} is missing" in torchmatrix("audit", wheel.pack(tmp_path), code=1).out


def test_audit_says_what_to_run_where_no_build_fits(copy, pythons):
    torchmatrix("merge", OLD, "--to", "one", cwd=copy)
    ran = torchmatrix("audit", *copy.glob("one/*.whl"), "--python", pythons["2.11.0"], "--json", code=1)
    (finding,) = ran.json["findings"]
    assert "has no build for torch 2.11.0" in finding["evidence"] and "pip install torch==2.6.0" in finding["fix"]
    assert "does not hold" in torchmatrix("test", NEW, "--merged", "one", cwd=copy, code=2).err


def test_the_projects_tests_run_on_it_and_add_no_evidence(copy):
    (copy / "tests/test_which.py").write_text("import saxpy\ndef test_it():\n    assert '_builds' in saxpy.__file__\n")
    (result,) = torchmatrix("test", "--merged", "dist/pypi", "--json", cwd=copy).json["results"]
    assert (result["status"], result["log"]) == ("passed", f"dist/{OLD}/saxpy/test.merged.log")
    assert result["counts"]["passed"] >= 2 and read_runs(copy / "dist" / OLD / "saxpy") == []


def test_each_python_tag_gets_a_wheel_that_also_holds_the_builds_with_wider_tags(
    built_once, built_for_newer_torch, tmp_path
):
    dist = shutil.copytree(built_for_newer_torch / "dist", tmp_path / "dist")
    add_wheel(dist, built_once, tag="cp39-abi3", number=2)
    made = merging.merge(dist, [], tmp_path / "pypi", print)
    assert {each.wheel.name.partition("-manylinux")[0]: each.builds for each in made} == {
        "saxpy-1.0-2-cp312-cp312": LABELS,
        "saxpy-1.0-2-cp39-abi3": LABELS[:1],
    }


def test_it_warns_of_pypis_limit_and_of_a_wheel_that_was_left_over(copy, monkeypatch):
    monkeypatch.setattr(merging, "PYPI_LIMIT", (copy / MERGED).stat().st_size - 1)
    (old := copy / "dist/pypi/saxpy-0.9-py3-none-any.whl").touch()
    merging.merge(copy / "dist", [], copy / "dist/pypi", (warnings := []).append)
    assert len(warnings) == 2 and "ask PyPI to raise the limit" in warnings[0] and str(old) in warnings[1]


@pytest.mark.parametrize(
    ("fault", "code", "message"),
    [
        ({"version": "1.1"}, 2, "several versions of saxpy: 1.0 in"),
        ({"tests": "failed"}, 1, "its tests failed"),
        ({}, 2, "the file is damaged"),
    ],
)
def test_nothing_is_written_unless_every_build_is_fit(copy, built_once, fault, code, message):
    record = add_wheel(copy / "dist", built_once, **fault).with_name("build.json")
    record.write_text(record.read_text() if fault else json.dumps({}))
    assert message in torchmatrix("merge", "--to", "new", cwd=copy, code=code).err
    assert not (copy / "new").exists()
