"""The steps of GitHub's pipeline that keep the compiler cache in a registry, where every tag can read it."""

import os
import subprocess

import pytest
import yaml

from support.services import docker_daemon
from support.tool import torchmatrix

pytestmark = pytest.mark.containers


def test_a_later_release_on_a_new_runner_gets_the_cache_of_an_earlier_one(registry, project, tmp_path):
    steps = yaml.safe_load(torchmatrix("ci", "github", cwd=project).out)["jobs"]["build"]["steps"]
    restore, save = (step["run"] for step in steps if "compiler cache" in step.get("name", ""))
    (entry := tmp_path / "first/compiled/v1/cu124-saxpy/entry").parent.mkdir(parents=True)
    entry.write_bytes(b"object code")
    os.utime(entry, (1e9, 1e9))
    with docker_daemon() as (host, _):
        variables = {"DOCKER_HOST": host, "TORCHMATRIX_IMAGE_CACHE": f"{registry}/me/ext", "SHARD": "1/2"}
        for cache, script in [("cold", restore), ("cold", save), ("first", save), ("second", restore)]:
            own = variables | {"TORCHMATRIX_CACHE": str(tmp_path / cache)}
            subprocess.run(["bash", "-ec", script], env=os.environ | own, check=True)
    restored = tmp_path / "second" / entry.relative_to(tmp_path / "first")
    # The cache is trimmed by the times of its files.
    assert (restored.read_bytes(), restored.stat().st_mtime) == (b"object code", 1e9)
