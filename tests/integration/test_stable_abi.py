"""examples/stable_abi: one wheel for a range of torch versions."""

import json
import shutil
import zipfile

import pytest

from support.projects import build_record, edit, wheel_of
from support.tool import REPOSITORY, torchmatrix
from torchmatrix.records.evidence import read_runs

IDS = ["cu130-torch2.11.0-py312", "cu130-torch2.14.1-py312", "cu132-torch2.15.0-py312"]


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """Built with the rows in reverse order. The later torch versions are not installed for that."""
    folder = tmp_path_factory.mktemp("stable") / "shrink"
    shutil.copytree(REPOSITORY / "examples/stable_abi", folder, ignore=shutil.ignore_patterns("dist", "__pycache__"))
    edit(folder / "matrix.yaml", '["2.11.0", "2.14.1"]', '["2.14.1", "2.11.0"]')
    edit(folder / "matrix.yaml", "sm_80, ", "")
    results = torchmatrix("build", "--json", cwd=folder).json["results"]
    assert {each["id"]: each["status"] for each in results} == dict(
        zip(IDS, ["built", "cached", "cached"], strict=True)
    )
    return folder


def test_the_oldest_torch_compiles_it_and_it_keeps_the_projects_range(example):
    records = [build_record(example, "shrink", each) for each in IDS]
    assert {
        (each["sha256"], each["torch"], each["cuda"], each["torch_range"], each["built_as"]) for each in records
    } == {(records[0]["sha256"], "2.11.0", "13.0", ">=2.10", IDS[0])}
    with zipfile.ZipFile(wheel_of(example, "shrink", IDS[2])) as wheel:
        info = "shrink-1.0+cu130.torch2.11.0.dist-info"
        assert "\nRequires-Dist: torch>=2.10\n" in wheel.read(f"{info}/METADATA").decode()
        assert json.loads(wheel.read(f"{info}/torchmatrix.json"))["torch_range"] == ">=2.10"
    assert torchmatrix("build", IDS[2], "--json", cwd=example).json["results"][0]["status"] == "cached"


@pytest.mark.parametrize(
    "row",
    [
        '{cuda: "13.0", torch: "2.13.0", archs: [sm_90, sm_120]}',
        '{cuda: "12.6", torch: "2.13.0"}',
        '{cuda: "13.0", torch: "2.10.0"}',
    ],
    ids=["another arch", "another major CUDA", "an earlier torch"],
)
def test_a_combination_that_it_may_not_serve_needs_its_own_build(example, tmp_path, row):
    project = shutil.copytree(example, tmp_path / "shrink")
    edit(project / "matrix.yaml", "combinations:\n", f"combinations:\n  - {row}\n")
    # With no lock, --locked stops a build before it installs anything. It would also refuse the unlocked wheel.
    for file in project.glob("dist/*/*/build.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"unlocked": []}))
    results = torchmatrix("build", "--locked", "--json", cwd=project, code=None).json["results"]
    assert [each["status"] for each in results] == ["failed", "cached", "cached", "cached"]


def test_ci_warns_if_its_shards_would_each_build_the_wheel(example):
    assert "give --shards 1 to build it once" in torchmatrix("ci", "github", cwd=example).err
    assert "--shards" not in torchmatrix("ci", "github", "--shards", "1", cwd=example).err


def test_it_fits_a_torch_in_its_range_and_no_other(example, pythons):
    wheel = wheel_of(example, "shrink", IDS[0])
    findings = torchmatrix("audit", wheel, "--python", pythons["2.6.0"], "--json", code=1).json["findings"]
    assert "it is for torch >=2.10, and this is 2.6.0" in [each["evidence"] for each in findings]


@pytest.mark.long
def test_the_one_wheel_passes_its_tests_under_three_torch_versions_and_so_does_the_merged_one(example):
    torchmatrix("test", cwd=example)
    wheel = wheel_of(example, "shrink", IDS[0])
    for name in IDS:
        (run,) = read_runs(example / "dist" / name / "shrink")
        assert (run.id, run.status, run.tested_sha256) == (
            name,
            "passed",
            build_record(example, "shrink", IDS[0])["sha256"],
        )
    ran = torchmatrix("shell", IDS[2], "--", "python", "-c", "import torch; print(torch.__path__[0])", cwd=example)
    python = ran.out.strip().partition("/lib/python")[0]
    assert (
        torchmatrix("audit", wheel, "--python", python, "--json", env={"CUDA_VISIBLE_DEVICES": ""}).json["findings"][0][
            "cause"
        ]
        == "no-gpu"
    )
    (merged,) = torchmatrix("merge", "--to", "dist/pypi", "--json", cwd=example).json["results"]
    assert merged["builds"] == ["cu130.torch2.11.0"]
    results = torchmatrix("test", "--merged", "dist/pypi", "--json", cwd=example).json["results"]
    assert [each["status"] for each in results] == ["passed"] * 3
