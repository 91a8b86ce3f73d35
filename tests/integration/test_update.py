"""`update`, against stand-ins for the indexes that have releases which no bundled fact knows."""

import pytest

from support.tool import torchmatrix
from support.upstream import upstream

LABELLED = [
    *(f"2.30.{patch}+{label}" for patch in (0, 1) for label in ("cpu", "cu126", "cu132", "cu134", "rocm7.2")),
    *("2.15.0+cu132", "2.31.0+cu134", "2.32.0rc1+cu134", "2.32.0.dev20290101+cu134", "2.33.0+cu134.with.pypi.cudnn"),
]
PYPI = {
    "2.15.0": "cuda-toolkit[cublas,cudart]==13.2.2",
    "2.30.1": "cuda-toolkit[cublas,cudart]==13.4.1",
    "2.30.2": "nvidia-cuda-runtime-cu13==13.4.88",
}
TAGS = [
    *(f"2.30.1-cuda{cuda}-cudnn9-{kind}" for cuda in ("12.6", "13.2", "13.4") for kind in ("devel", "runtime")),
    *("2.31.0-cuda13.4-cudnn9-runtime", "latest"),
]


@pytest.fixture
def indexes(tmp_path):
    with upstream(LABELLED, PYPI, TAGS, yanked=["2.30.2"]) as server:
        rows = '  - {cuda: "13.2", torch: "2.15.0", python: ["3.12", "3.13", "3.14"]}  # the newest\n'
        (tmp_path / "matrix.yaml").write_text(f"registry: {server.registry}\narchs: [8.6, 9.0]\ncombinations:\n{rows}")
        yield server


def test_it_proposes_rows_that_plan_accepts_and_then_has_no_more(indexes, tmp_path):
    def update(*flags):
        return torchmatrix("update", *flags, cwd=tmp_path, env=indexes.variables)

    before, ran = (tmp_path / "matrix.yaml").read_text(), update()
    image = f"{indexes.registry}/pytorch/pytorch:2.30.1-cuda%s-cudnn9-devel"
    rows = [
        f'- {{cuda: "{cuda}", torch: "2.30.1", python: ["3.12", "3.13"], image: "{image % cuda}"}}'
        for cuda in ("13.2", "13.4")
    ]
    assert ran.out.splitlines() == rows and (tmp_path / "matrix.yaml").read_text() == before
    assert "torch 2.31.0 for CUDA 13.4 is passed over: no official image" in ran.err

    assert update("--write", "--json").json["written"]
    assert (tmp_path / "matrix.yaml").read_text() == before + "".join(f"  {row}\n" for row in rows)
    planned = torchmatrix("plan", "cu134", "--json", cwd=tmp_path).json["combinations"]
    assert [(each["id"], each["archs"], each["image"]) for each in planned] == [
        (f"cu134-torch2.30.1-py{python}", ["sm_86", "sm_90"], image % "13.4") for python in (312, 313)
    ]
    assert update("--write", "--json").json.items() >= {"newest": "2.30.1", "rows": [], "written": False}.items()


@pytest.mark.parametrize(
    ("path", "page", "said"),
    [("/whl/torch/", None, "TORCHMATRIX_TORCH_INDEX"), ("/simple/torch/", "<p>Please log in</p>", "lists no wheel")],
)
def test_an_index_that_cannot_be_read_is_not_taken_for_one_with_nothing_new(indexes, tmp_path, path, page, said):
    indexes.pages[path] = page
    assert said in torchmatrix("update", "--write", cwd=tmp_path, env=indexes.variables, code=3).err


def test_a_mirror_that_lacks_most_metadata_still_gives_pypis_builds(indexes, tmp_path):
    kept = "/packages/ab/torch-2.30.1-cp311-cp311-manylinux_2_28_x86_64.whl.metadata"
    indexes.pages.update({path: None for path in indexes.pages if path.endswith(".metadata") and path != kept})
    (tmp_path / "matrix.yaml").write_text(
        f'registry: {indexes.registry}\ncombinations: [{{cuda: "13.0", torch: "2.14.1"}}]\n'
    )
    ran = torchmatrix("update", "--json", cwd=tmp_path, env=indexes.variables | {"TORCHMATRIX_TORCH_INDEX": "none"})
    assert [(row["torch"], row["cuda"]) for row in ran.json["rows"]] == [("2.15.0", "13.2"), ("2.30.1", "13.4")]


def test_what_was_not_asked_is_told(indexes, tmp_path):
    variables = indexes.variables | {"TORCHMATRIX_TORCH_INDEX": "none", "TORCHMATRIX_PULL": "never"}
    ran = torchmatrix("update", cwd=tmp_path, env=variables)
    assert ran.out == "" and all(text in ran.err for text in ("only PyPI's", "no registry was asked", "torch 2.30.1"))
