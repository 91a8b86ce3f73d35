"""GitHub's pipeline as two shards, on two Docker daemons that share a registry."""

import json

import pytest
import yaml

from support.fake_github import fake_github
from support.pipelines import Runner, published, two_shards
from support.services import docker_daemon
from support.standins import DISTRIBUTION, NEW_CONDA, stand_in
from support.tool import torchmatrix

pytestmark = [pytest.mark.containers, pytest.mark.long]


def test_each_wheel_is_tested_on_the_other_daemon_in_the_pushed_image(registry, docker, tmp_path, monkeypatch):
    keys = [f', python: "{kind.python}", image: "{kind.tag}"' for kind in (NEW_CONDA, DISTRIBUTION)]
    repository = two_shards(tmp_path / "repository", *keys)
    text = torchmatrix("ci", "github", "--install", ".", cwd=repository).out
    # No daemon here has a GPU.
    workflow = yaml.safe_load(text.replace("ghcr.io", registry).replace(" --require-gpu", ""))
    first = docker("context", "inspect", "--format", "{{.Endpoints.docker.Host}}")
    stand_in("docker", NEW_CONDA)
    with docker_daemon() as (second, _), fake_github() as github:
        monkeypatch.setenv("DOCKER_HOST", second)
        stand_in("docker", DISTRIBUTION)
        variables = github.variables | {"GITHUB_REPOSITORY": "me/ext", "GITHUB_REF_NAME": "v1", "GITHUB_ACTOR": "me"}
        variables |= {"TORCHMATRIX_ENGINE": "docker", "TORCHMATRIX_PULL": "missing", "DOCKER_CONFIG": str(tmp_path)}
        daemons = {("build", 1): first, ("build", 2): second, ("test", 1): second, ("test", 2): first}
        runner = Runner(repository, tmp_path / "runner", variables, {}, daemons)
        runner.github(workflow, ["build", "test", "publish", "pages"])
        # The second daemon never had that base, so it can only have taken the image from the registry.
        assert not docker("images", "--quiet", NEW_CONDA.tag)
    for shard in (1, 2):
        (evidence,) = runner.artifacts[f"tested-{shard}"].glob("*/launcher/evidence.json")
        assert [(run["engine"], run["status"]) for run in json.loads(evidence.read_text())] == [("docker", "passed")]
    assert published(runner.artifacts["pages"]) == [("12.4", "compiled"), ("13.0", "compiled")]
