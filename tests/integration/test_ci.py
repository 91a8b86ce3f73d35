import json
import os
import shlex
import subprocess
import sys
from http.server import BaseHTTPRequestHandler

import pytest
import yaml

from support.fake_driver import fake_gpu
from support.fake_github import fake_github
from support.pipelines import Runner, published, two_shards
from support.programs import from_conda_forge
from support.projects import ID, edit
from support.serving import running
from support.tool import REPOSITORY, torchmatrix
from torchmatrix.generate.ci import UNKNOWN_ORIGIN, Pipeline
from torchmatrix.matrix.matrix import read_matrix

KINDS = [
    {},
    {"gpu": False, "shards": 2},
    {"to": "s3://bucket/a prefix", "all_archs": True},
    {"to": "/srv/it's: #here", "install": "torchmatrix[s3] @ git+https://example.org/t.git@v1#subdirectory=a"},
    {"install": UNKNOWN_ORIGIN},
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
        runner.github(workflow, ["publish"])
        assert published(runner.artifacts["pages"]) == [("13.0", "native")]
        restore()
        del runner.artifacts["tested-2"]
        runner.github(workflow, ["publish"])
        assert published(runner.artifacts["pages"]) == [("12.4", "native"), ("13.0", "native")]


@pytest.mark.long
def test_gitlabs_commands_in_order_publish_what_passed_into_one_index(repository, tmp_path):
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

    pipeline = yaml.safe_load(torchmatrix("ci", "gitlab", "--install", ".", cwd=repository).out)
    with running(PackageRegistry) as server:
        variables = {
            "CI_API_V4_URL": server.url,
            "CI_PROJECT_ID": "1",
            "CI_JOB_TOKEN": "token",
            "no_proxy": "127.0.0.1",
        }
        variables["PATH"] = f"{os.environ['PATH']}:{from_conda_forge('curl') / 'bin'}"
        runner = Runner(repository, tmp_path / "runner", variables, fake_gpu(tmp_path / "driver"))
        runner.gitlab(pipeline, ["build", "test"])
        restore = drop_tests_of_the_first_shard(runner.artifacts["test 1/2"])
        runner.gitlab(pipeline, ["publish"])
        assert published(runner.artifacts["pages"]) == [("13.0", "native")]
        restore()
        del runner.artifacts["test 2/2"], runner.artifacts["build 2/2"]
        runner.gitlab(pipeline, ["publish"])
        assert published(runner.artifacts["pages"]) == [("12.4", "native"), ("13.0", "native")]
