import json
import os
import re
import shlex
import subprocess
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
import yaml

from support.dists import add_wheel
from support.fake_driver import fake_gpu
from support.fake_github import fake_github
from support.pipelines import Runner, committed, published, two_shards
from support.programs import from_conda_forge
from support.projects import ID, append, edit
from support.repositories import git
from support.serving import running
from support.tool import REPOSITORY, torchmatrix
from support.upstream import upstream
from torchmatrix.generate.ci import UNKNOWN_ORIGIN, Pipeline
from torchmatrix.matrix.matrix import read_matrix
from torchmatrix.packages.recipe import requests_for

KINDS = [
    {},
    {"gpu": False, "shards": 2},
    {"to": "s3://bucket/a prefix", "all_archs": True},
    {"to": "/srv/it's: #here", "install": "torchmatrix[s3] @ git+https://example.org/t.git@v1#subdirectory=a"},
    {"install": UNKNOWN_ORIGIN},
    {"all_or_nothing": True, "pypi": True},
    {"gpu": False, "pypi": True, "to": "s3://bucket"},
]


@pytest.fixture
def pipelines(tmp_path, monkeypatch):
    def written(service):
        monkeypatch.chdir(REPOSITORY)
        matrix = read_matrix(REPOSITORY)
        for number, kind in enumerate(KINDS):
            (tmp_path / f"{number}.yml").write_text(Pipeline(service, **{"install": "."} | kind).render(matrix))
        return sorted(tmp_path.glob("*.yml"))

    return written


def test_githubs_pipelines_pass_actionlint(pipelines):
    tools = from_conda_forge("actionlint", "shellcheck") / "bin"
    files = [*pipelines("github"), *REPOSITORY.glob(".github/workflows/*.yml")]
    subprocess.run([tools / "actionlint", f"-shellcheck={tools / 'shellcheck'}", *files], check=True)


def test_githubs_pipelines_pass_zizmor(pipelines):
    files = [*pipelines("github"), *REPOSITORY.glob(".github/workflows/*.yml")]
    zizmor = Path(sys.executable).with_name("zizmor")
    subprocess.run([zizmor, "--offline", "--no-config", "--strict-collection", *files], check=True)


def test_gitlabs_pipelines_pass_its_schema(pipelines):
    check = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.gitlab-ci"]
    subprocess.run([*check, *pipelines("gitlab")], check=True)


def test_awkward_values_arrive_as_they_were_given(pipelines):
    install, publish = yaml.safe_load(pipelines("gitlab")[3].read_text())["publish"]["script"]
    assert (shlex.split(install)[-1], shlex.split(publish)[-1]) == (KINDS[3]["install"], KINDS[3]["to"])


def test_this_repositorys_pipeline_is_current():
    committed = (REPOSITORY / ".github/workflows/wheels.yml").read_text()
    command = shlex.split(committed.splitlines()[0].partition(": ")[2])
    assert torchmatrix(*command[1:], cwd=REPOSITORY).out == committed


def test_a_large_matrix_stays_within_the_limits_on_jobs(project):
    versions = json.dumps([f"2.{minor}.{patch}" for minor in (4, 5, 6) for patch in range(90)])
    edit(project / "matrix.yaml", '"2.6.0"', f'{versions}, python: "3.11", image: example.org/base:1')
    jobs = yaml.safe_load(torchmatrix("ci", "github", cwd=project).out)["jobs"]
    assert sum(len(jobs[name]["strategy"]["matrix"]["shard"]) for name in ("build", "test")) == 200


def test_a_pull_request_builds_one_combination_with_no_secret_and_no_right_to_write(project):
    edit(project / "matrix.yaml", '"2.6.0"', '["2.5.1", "2.6.0"]')
    job = yaml.safe_load(torchmatrix("ci", "github", cwd=project).out)["jobs"]["check"]
    assert job["permissions"] == {"contents": "read"} and not re.search(r"secrets|github\.token", json.dumps(job))
    assert job["steps"][-1]["run"] == "torchmatrix build --shard 1/2 --test"


def test_builds_and_tests_are_locked_once_the_lock_has_all_that_they_need(project):
    (combination,) = read_matrix(project).combinations
    lock = {"combinations": {ID: dict.fromkeys(requests_for(combination, ()), "a-set")}}
    (project / "matrix.lock").write_text(json.dumps(lock))
    ran = torchmatrix("ci", "github", cwd=project)
    assert "--locked" not in ran.out and f"the lock lacks pins for {ID}" in ran.err
    (project / "matrix.lock").write_text(json.dumps(lock | {"images": {combination.image.name: f"sha256:{'0' * 64}"}}))
    commands = re.findall(r"torchmatrix (?:build|test) .*", torchmatrix("ci", "github", cwd=project).out)
    assert len(commands) == 3 and all("--locked" in command for command in commands)


def test_torchmatrix_is_never_installed_by_its_bare_name(project):
    ran = torchmatrix("ci", "gitlab", cwd=project)
    assert 'pip install "${TORCHMATRIX_SOURCE:?}"' in ran.out
    assert "give --install" in ran.err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--shards", "2"], "too many"),
        (["--no-gpu", "--all-archs"], "needs a GPU"),
        (["--install", "a\nb"], "cannot stand in a pipeline"),
        (["--install", "git+https://me:secret@example.org/t"], "holds a password"),
    ],
)
def test_bad_settings_are_refused(project, arguments, said):
    assert said in torchmatrix("ci", "github", *arguments, cwd=project, code=2).err


@pytest.fixture
def repository(tmp_path):
    return two_shards(tmp_path / "repository")


def drop_tests_of_the_first_shard(artifact):
    (artifact / ID / "launcher/evidence.json").rename(artifact.with_name("evidence.json"))
    return lambda: artifact.with_name("evidence.json").rename(artifact / ID / "launcher/evidence.json")


@pytest.mark.long
def test_githubs_commands_in_order_publish_what_passed_into_one_index(repository, tmp_path):
    workflow = yaml.safe_load(torchmatrix("ci", "github", "--install", ".", cwd=repository).out)
    with fake_github() as github:
        variables = github.variables | {"GITHUB_REPOSITORY": "me/ext", "GITHUB_REF_NAME": "v1", "GITHUB_ACTOR": "me"}
        runner = Runner(repository, tmp_path / "runner", variables, fake_gpu(tmp_path / "driver"))
        runner.github(workflow, ["build", "test"])
        restore = drop_tests_of_the_first_shard(runner.artifacts["tested-1"])
        runner.github(workflow, ["publish", "pages"])
        assert published(runner.artifacts["pages"]) == [("13.0", "native")]
        restore()
        del runner.artifacts["tested-2"]
        runner.github(workflow, ["publish", "pages"])
        assert published(runner.artifacts["pages"]) == [("12.4", "native"), ("13.0", "native")]


@pytest.fixture
def gitlab():
    """The variables of a job, with a stand-in for the package registry."""
    kept = {}

    class PackageRegistry(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in kept else 404)
            self.end_headers()
            self.wfile.write(kept.get(self.path, b""))

        def do_PUT(self):
            kept[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(201)
            self.end_headers()

    with running(PackageRegistry) as server:
        variables = {"CI_API_V4_URL": server.url, "CI_PROJECT_ID": "1", "CI_JOB_TOKEN": "token", "CI_COMMIT_TAG": "v1"}
        yield variables | {"no_proxy": "127.0.0.1", "PATH": f"{os.environ['PATH']}:{from_conda_forge('curl') / 'bin'}"}


@pytest.mark.long
def test_gitlabs_commands_in_order_publish_what_passed_into_one_index(repository, gitlab, tmp_path):
    pipeline = yaml.safe_load(torchmatrix("ci", "gitlab", "--install", ".", cwd=repository).out)
    runner = Runner(repository, tmp_path / "runner", gitlab, fake_gpu(tmp_path / "driver"))
    runner.gitlab(pipeline, ["build", "test"])
    restore = drop_tests_of_the_first_shard(runner.artifacts["test 1/2"])
    runner.gitlab(pipeline, ["publish", "deploy"])
    assert published(runner.artifacts["pages"]) == [("13.0", "native")]
    restore()
    del runner.artifacts["test 2/2"], runner.artifacts["build 2/2"]
    runner.gitlab(pipeline, ["publish", "deploy"])
    assert published(runner.artifacts["pages"]) == [("12.4", "native"), ("13.0", "native")]


@pytest.fixture
def one_refused(built_once, tmp_path):
    """A dist/ with a sound wheel, and one that was cut short."""
    add_wheel(tmp_path / "dist", built_once)
    add_wheel(tmp_path / "dist", built_once, python="3.12", tag="cp312-cp312").write_bytes(b"cut short")
    return tmp_path / "dist"


def offered(runner):
    return re.findall(r"-(cp3[0-9]+)-manylinux[^<]*</a><br>", (runner.artifacts["pages"] / "index.html").read_text())


def test_on_github_the_index_is_deployed_despite_a_refused_wheel_and_again_after_a_yank(project, one_refused, tmp_path):
    workflow = yaml.safe_load(torchmatrix("ci", "github", "--install", ".", cwd=project).out)
    with fake_github() as github:
        github.is_immutable = True
        variables = github.variables | {"GITHUB_REPOSITORY": "me/ext", "GITHUB_REF_NAME": "v1", "GITHUB_ACTOR": "me"}
        runner = Runner(committed(project), tmp_path / "runner", variables, {})
        runner.artifacts["tested-1"] = one_refused
        with pytest.raises(subprocess.CalledProcessError):
            runner.github(workflow, ["publish"])
        runner.github(workflow, ["pages"])
        assert offered(runner) == ["cp311"]
        runner.github(workflow, ["yank", "pages"], release="saxpy==1.0", reason="--it's $(wrong)")
    assert offered(runner) == [] and "--it's $(wrong)" in (runner.artifacts["pages"] / "manifest.json").read_text()
    assert runner.calls == ["gh workflow run wheels.yml --field task=pages"] * 2


def test_on_gitlab_the_index_is_deployed_despite_a_refused_wheel_unless_it_is_too_large(
    project, one_refused, gitlab, tmp_path
):
    pipeline = yaml.safe_load(torchmatrix("ci", "gitlab", "--install", ".", cwd=project).out)
    runner = Runner(committed(project), tmp_path / "runner", gitlab | {"PAGES_BYTES": "1000"}, {})
    runner.artifacts["test 1/1"] = one_refused
    for job in ("publish", "pages"):
        with pytest.raises(subprocess.CalledProcessError):
            runner.gitlab(pipeline, [job])
    del runner.variables["PAGES_BYTES"]
    with pytest.raises(subprocess.CalledProcessError):
        runner.gitlab(pipeline, ["publish"])
    runner.gitlab(pipeline, ["pages"])
    assert offered(runner) == ["cp311"]
    runner.variables |= {"YANK": "saxpy==1.0", "YANK_REASON": "wrong"}
    runner.gitlab(pipeline, ["yank", "pages"])
    assert offered(runner) == []


@pytest.mark.parametrize(("service", "artifact"), [("github", "tested-1"), ("gitlab", "test 1/1")])
def test_pypi_gets_the_merged_wheel_and_no_labelled_one(project, built_once, tmp_path, service, artifact):
    pipeline = yaml.safe_load(torchmatrix("ci", service, "--install", ".", "--pypi", cwd=project).out)
    runner = Runner(committed(project), tmp_path / "runner", {"GITHUB_TOKEN": "token"}, {})
    runner.artifacts[artifact] = built_once / "dist"
    getattr(runner, service)(pipeline, ["pypi"])
    merged = "dist/pypi/saxpy-1.0-cp311-cp311-manylinux_2_17_x86_64.whl"
    assert runner.calls == [f"uv publish --trusted-publishing always {merged}"]


@pytest.mark.parametrize("service", ["github", "gitlab"])
def test_the_scheduled_job_proposes_new_rows_once(project, tmp_path, service):
    with upstream(
        ["2.30.0+cu126"], {"2.6.0": "nvidia-cuda-runtime-cu12==12.4.127"}, ["2.30.0-cuda12.6-cudnn9-devel"]
    ) as indexes:
        append(project / "matrix.yaml", f"registry: {indexes.registry}\n")
        pipeline = yaml.safe_load(torchmatrix("ci", service, "--install", ".", cwd=project).out)
        variables = indexes.variables | dict.fromkeys(("GITHUB_TOKEN", "UPDATE_TOKEN"), "token")
        variables |= dict.fromkeys(("GITHUB_ACTOR", "GITLAB_USER_NAME", "GITLAB_USER_EMAIL"), "me")
        # git itself leads the server's address to the repository on this disk.
        variables |= {"CI_SERVER_PROTOCOL": "http", "CI_SERVER_FQDN": indexes.registry, "CI_PROJECT_PATH": "me/ext"}
        variables |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": f"url.{project}.insteadOf"}
        variables |= {"GIT_CONFIG_VALUE_0": f"http://update:token@{indexes.registry}/me/ext.git"}
        git(committed(project), "config", "receive.advertisePushOptions", "true")
        runner = Runner(project, tmp_path / "runner", variables, {})
        getattr(runner, service)(pipeline, ["update", "update"])
    (branch,) = git(project, "branch", "--list", "--format=%(refname:short)", "torchmatrix-update-*").split()
    assert '+  - {cuda: "12.6", torch: "2.30.0"' in git(project, "show", branch)
    assert [call.split()[1] for call in runner.calls] == (["workflow", "pr"] if service == "github" else [])
