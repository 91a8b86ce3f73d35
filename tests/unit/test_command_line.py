import json
import subprocess
import sys

import pytest

from support.projects import ID, append, copy_project
from support.tool import REPOSITORY, torchmatrix


def test_plan_prints_one_json_document():
    ran = torchmatrix("plan", "cu102", "--json", cwd=REPOSITORY)
    (combination,) = ran.json["combinations"]
    assert combination | {"dropped": None} == {
        "id": "cu102-torch1.9.0-py37",
        "cuda": "10.2",
        "torch": "1.9.0",
        "python": "3.7",
        "archs": ["sm_52", "sm_61", "sm_70", "sm_75"],
        "ptx": ["sm_75"],
        "dropped": None,
        "gcc": 7,
        "image": "docker.io/pytorch/pytorch:1.9.0-cuda10.2-cudnn7-devel",
    }
    assert combination["dropped"]["sm_80"] == "nvcc 10.2 does not compile it"


@pytest.mark.parametrize(
    ("arguments", "warns"), [([], False), (["cu102"], False), (["cu132"], True), (["--all"], True)]
)
def test_a_warning_about_a_combination_comes_only_if_that_is_selected(arguments, warns):
    ran = torchmatrix("plan", *arguments, "--json", cwd=REPOSITORY)
    assert ["torch 2.15.0" in text for text in ran.json["warnings"]] == [True] * warns
    assert ran.err == "".join(f"warning: {text}\n" for text in ran.json["warnings"])


@pytest.mark.parametrize(
    "arguments",
    [
        "publish --to a --to b",
        "publish --to a --files-to=github:a/b@c --files-to github:a/b@d",
        "test --import a --import b",
        "plan --shard 1/2 --shard 2/2",
        "doctor --python a --python b",
    ],
)
def test_a_repeated_option_is_never_dropped_in_silence(tmp_path, arguments):
    assert "and was given 2; only the last counts" in torchmatrix(*arguments.split(), cwd=tmp_path, code=None).err


def test_the_last_value_of_a_repeated_option_counts():
    def plan(*shards):
        return torchmatrix("plan", "--all", "--json", *(f"--shard={each}" for each in shards), cwd=REPOSITORY).json

    assert plan("1/2", "2/2") == plan("2/2")


def test_a_patch_is_refused_for_several_projects(tmp_path):
    error = torchmatrix("install", "--from=a", "--from=b", "--patch=c", "--json", cwd=tmp_path, code=2).json["error"]
    assert error["fix"].startswith("Run the command once for each")


def test_a_setting_given_again_overrides_the_first_and_says_so():
    ran = torchmatrix("plan", "-m", "absent.yaml", "--matrix=matrix.yaml", "--json", "--json", cwd=REPOSITORY)
    assert ran.err == "warning: --matrix takes one value, and was given 2; only the last counts\n"
    assert torchmatrix("plan", "--shard", "1/1", "--shard", "1/1", cwd=REPOSITORY).err == ""


@pytest.mark.parametrize(("arguments", "named"), [(["plan", "--bogus"], "--bogus"), (["publish"], "--to")])
def test_a_wrong_option_gives_a_json_document_too(arguments, named):
    assert named in torchmatrix(*arguments, "--json", cwd=REPOSITORY, code=2).json["error"]["cause"]


def test_plan_shows_what_was_dropped_and_why():
    assert "sm_52 sm_61 sm_70: nvcc 13.0 does not compile it" in torchmatrix("plan", "--all", cwd=REPOSITORY).out


def test_plan_imports_none_of_the_heavy_libraries():
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['rattler', 'jinja2', 'rich', 'elftools', 'urllib3', 'bs4'])); "
        "from torchmatrix.cli.main import main; main()"
    )
    assert ID in subprocess.check_output([sys.executable, "-c", script, "plan"], cwd=REPOSITORY, text=True)


@pytest.mark.parametrize("command", ["plan", "lock", "dockerfiles", "build", "test", "shell"])
def test_a_bad_matrix_exits_2_before_anything_is_written(tmp_path, command):
    project = copy_project(tmp_path / "project")
    append(project / "matrix.yaml", "defualt: cu124\n")
    before = sorted(tmp_path.rglob("*"))
    ran = torchmatrix(command, cwd=project, env={"TORCHMATRIX_CACHE": tmp_path / "cache"}, code=2)
    assert (ran.out, ran.err) == ("", "error: matrix.yaml:5: unknown key `defualt`\n  Did you mean `default`?\n")
    assert sorted(tmp_path.rglob("*")) == before


def test_an_error_under_json_is_a_document_too(tmp_path):
    error = torchmatrix("plan", "--json", cwd=tmp_path, code=2).json["error"]
    assert (error["place"], "torchmatrix init" in error["fix"]) == ("matrix.yaml", True)


@pytest.mark.parametrize(
    ("matrix", "arguments", "message"),
    [
        ("subdirectory: pkg", ["build"], "matrix.yaml:5: . has no setup.py or pyproject.toml in pkg"),
        ("project: nowhere", ["build"], "matrix.yaml:5: there is no"),
        ("build: {patches: none.patch}", ["build"], "matrix.yaml:5: there is no patch"),
        ("", ["build", "cu130"], "'cu130' matches no combination"),
        ("", ["build", "--base-image", "a b"], "--base-image: 'a b' is not an image name"),
        ("", ["build", "--push-images"], "--image-cache"),
        ("", ["build", "--locked"], "Run `torchmatrix lock`"),
        ("", ["test"], f"Run `torchmatrix build {ID}` first"),
        ("", ["audit", "setup.py"], "Name a .whl file"),
    ],
)
def test_bad_input_exits_2_with_the_next_step(tmp_path, matrix, arguments, message):
    append(copy_project(tmp_path) / "matrix.yaml", matrix)
    assert message in torchmatrix(*arguments, cwd=tmp_path, code=2).err


def test_a_named_engine_that_does_not_answer_exits_3_and_does_not_fall_back(tmp_path):
    no_daemon = {"DOCKER_HOST": f"unix://{tmp_path}/none"}
    ran = torchmatrix("build", "--engine", "docker", cwd=copy_project(tmp_path), env=no_daemon, code=3)
    assert "use `--engine local`" in ran.err


def test_the_local_engine_says_when_it_has_no_nvcc_that_old(tmp_path):
    ran = torchmatrix("build", "cu102", "--json", "--out", tmp_path, cwd=REPOSITORY, code=3)
    assert "/usr/local/cuda-10.2" in ran.json["results"][0]["error"]["fix"]


@pytest.mark.parametrize(
    ("lock", "message"),
    [
        ("<<<<<<< HEAD", "damaged"),
        (json.dumps({"version": 2}), "Upgrade torchmatrix"),
        ('{"images": {"a": "b"}}', "images.a"),
    ],
)
def test_a_lock_that_cannot_be_read_is_named_and_kept(tmp_path, lock, message):
    (copy_project(tmp_path) / "matrix.lock").write_text(lock)
    for command in ("build", "lock"):
        assert message in torchmatrix(command, cwd=tmp_path, code=2).err
    assert (tmp_path / "matrix.lock").read_text() == lock


def test_clean_keeps_downloads_until_asked_and_never_touches_other_files(tmp_path):
    for name in ("environments/a", "downloads/b", "mine/c"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(b"x" * 100_000)
    alone = {"TORCHMATRIX_CACHE": tmp_path, "PATH": ""}

    def left(*arguments):
        usage = {
            item["name"]: item["bytes"] for item in torchmatrix("clean", "--json", *arguments, env=alone).json["usage"]
        }
        assert usage["downloads"] >= 100_000
        return sorted(path.name for path in tmp_path.glob("*/?"))

    assert left("--dry-run", "--all") == ["a", "b", "c"]
    assert left() == ["b", "c"]
    assert left("--all") == ["c"]
