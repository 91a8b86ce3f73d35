"""Registries, digests, daemons and layers, on a small hollow image."""

import json
import os
import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from support.programs import installed
from support.projects import ID, append, copy_project, edit
from support.services import docker_daemon, free_port, wait_until
from support.standins import hollow
from support.tool import COMMAND, torchmatrix
from torchmatrix.engines.image import lack_of_room
from torchmatrix.packages.registry import download_size

pytestmark = [pytest.mark.containers, pytest.mark.xdist_group("images")]

PATH = "pytorch/pytorch:2.6.0-cuda12.4-cudnn9-devel"
PULLING = {"TORCHMATRIX_ENGINE": "docker", "TORCHMATRIX_PULL": "missing"}
MARKER = ("shell", "--", "cat", "/marker")


@pytest.fixture(scope="module")
def push(registry, docker):
    def push(marker):
        tag = hollow(f"{registry}/{PATH}", marker)
        digest = re.search(r"sha256:\w{64}", docker("push", tag))[0]
        docker("rmi", tag)
        return digest

    return push


@pytest.fixture(scope="module")
def locked_project(registry, push, tmp_path_factory):
    """Locked while the mirror's tag named the image `first`. The tag has since moved to `second`."""
    project = copy_project(tmp_path_factory.mktemp("locked"))
    append(project / "matrix.yaml", f"registry: {registry}\nbuild: {{mend: {{gpu: false, cuda_path: false}}}}\n")
    first = push("first")
    assert torchmatrix("lock", "--json", cwd=project, env=PULLING).json["unresolved"] == []
    return project, first, push("second")


def copy_of(locked_project, tmp_path):
    subprocess.run(["cp", "-r", locked_project[0], tmp_path / "copy"], check=True)
    return tmp_path / "copy"


def test_the_lock_pins_the_digest_under_the_official_name_and_keeps_it(locked_project, registry, tmp_path):
    project, (_, first, second) = copy_of(locked_project, tmp_path), locked_project

    def images():
        assert registry not in (project / "matrix.lock").read_text()
        return json.loads((project / "matrix.lock").read_text())["images"]

    torchmatrix("lock", cwd=project, env=PULLING)
    assert images() == {f"docker.io/{PATH}": first}
    torchmatrix("lock", "--upgrade", cwd=project, env=PULLING)
    assert images() == {f"docker.io/{PATH}": second}
    torchmatrix("dockerfiles", cwd=project)
    assert f"ARG BASE_IMAGE={registry}/{PATH}@{second}\n" in (project / f"docker/{ID}.Dockerfile").read_text()


def test_the_pinned_image_is_pulled_although_its_tag_has_moved_and_no_layer_has_the_proxy(locked_project, docker):
    proxy = {"ALL_PROXY": "http://user:hunter2@proxy.invalid:3128", "NO_PROXY": "*"}
    ran = torchmatrix("shell", "--locked", "-v", *MARKER[1:], cwd=locked_project[0], env=PULLING | proxy)
    assert ran.out == "first\n"
    assert "hunter2" not in ran.err
    label = f"label=org.torchmatrix.base-digest={locked_project[1]}"
    (image,) = set(docker("images", "--quiet", "--filter", label).split())
    assert "proxy.invalid" not in docker("image", "inspect", image) + docker("history", "--no-trunc", image)
    search = "grep -rlE 'proxy[.]invalid' /opt /tmp /etc /root /home /run; ls -A /run/secrets /tmp | grep -v :; true"
    assert docker("run", "--rm", "--network=none", image, "sh", "-c", search) == ""


def test_a_small_disk_refuses_only_an_image_that_would_not_fit(locked_project, registry, tmp_path, monkeypatch):
    reference = f"{registry}/{PATH}@{locked_project[1]}"
    assert 10**7 < download_size(reference) < 10**9 / 3
    for free, lack in ((2 * 10**9, None), (10**8, f"needs about 1 GB in {tmp_path}, which has 0.1 GB free")):
        monkeypatch.setattr(shutil, "disk_usage", lambda _, free=free: SimpleNamespace(free=free))
        assert lack_of_room(tmp_path, reference) == lack


def test_a_digest_that_the_registry_does_not_have_never_falls_back(locked_project, tmp_path):
    project = copy_of(locked_project, tmp_path)
    edit(project / "matrix.lock", locked_project[1], "sha256:" + "0" * 64)
    ran = torchmatrix("build", "--engine", "auto", cwd=project, env=PULLING, code=1)
    assert "pinned digest" in ran.err
    assert "local engine" not in ran.err


@pytest.mark.parametrize("package", ["linux-64/ninja-", "py-rattler=="])
def test_a_package_with_another_hash_fails_the_image(locked_project, tmp_path, package):
    project = copy_of(locked_project, tmp_path)
    lock = project / "matrix.lock"
    lock.write_text(re.sub(rf'("{package}[^"]*": ")[^"]+', rf"\g<1>{'0' * 64}", lock.read_text()))
    assert "pinned hash" in torchmatrix("build", "--engine", "auto", cwd=project, env=PULLING, code=1).err


def test_auto_falls_back_when_the_image_cannot_be_had_and_a_named_engine_does_not(project):
    append(project / "matrix.yaml", f"registry: 127.0.0.1:{free_port()}\n")
    assert "cannot pull" in torchmatrix("build", cwd=project, env=PULLING, code=3).err
    ran = torchmatrix("build", "--json", "--engine", "auto", cwd=project, env=PULLING)
    assert "engine: docker (docker answers)" in ran.err
    assert "using the local engine instead" in ran.err
    assert ran.json["results"][0]["engine"] == "local"


def test_an_image_whose_tag_lies_is_refused_with_both_versions(project):
    base = hollow("localhost/stand-in:lying", "lying", torch="2.7.0")
    ran = torchmatrix("build", "--engine", "docker", "--base-image", base, cwd=project, code=1)
    assert "wanted Python 3.11, torch 2.6.0, CUDA 12.4; found Python 3.11, torch 2.7.0, CUDA 12.4" in ran.err


def test_an_image_with_an_nvcc_of_another_major_version_is_refused(project):
    edit(project / "matrix.yaml", 'cuda: "12.4"', 'cuda: "11.8"')
    base = hollow("localhost/stand-in:hollow-12", "12")
    ran = torchmatrix("build", "--engine", "docker", "--base-image", base, cwd=project, code=1)
    assert "wanted nvcc 11.8 in /usr/local/cuda" in ran.err


@pytest.mark.long
def test_another_daemon_reuses_a_pushed_image_and_its_stopping_is_reported(locked_project, registry, tmp_path):
    project = copy_of(locked_project, tmp_path)
    shared = PULLING | {"TORCHMATRIX_IMAGE_CACHE": f"{registry}/prepared"}
    torchmatrix("shell", "--push-images", "--", "true", cwd=project, env=shared)
    mark = f"{os.getpid()}7"
    (project / "setup.py").write_text(f"import os\nos.system('sleep {mark}')\n")
    with docker_daemon() as (host, daemon):
        variables = {**os.environ, **shared, "DOCKER_HOST": host}
        with subprocess.Popen(
            [*COMMAND, "build"], cwd=project, env=variables, stderr=subprocess.PIPE, text=True
        ) as build:
            wait_until(lambda: subprocess.run(["pgrep", "-fx", f"sleep {mark}"], capture_output=True).stdout)
            daemon.terminate()
            said = build.stderr.read()
    assert build.returncode == 3
    assert "docker stopped in the middle of the work" in said
    log = next(project.glob(f"dist/{ID}/*/build.failed.log")).read_text()
    assert "is reused" in log
    assert "pulling 127.0.0.1" not in log


def test_podman_builds_the_same_dockerfile_with_apt_packages_in_spite_of_a_dead_repository(project):
    base = hollow("localhost/stand-in:hollow", "podman")
    with subprocess.Popen(["docker", "save", base], stdout=subprocess.PIPE) as saved:
        subprocess.run([installed("podman"), "load", "--quiet"], stdin=saved.stdout, check=True)
    append(project / "matrix.yaml", "build: {apt: [libsparsehash-dev]}\n")
    (project / "map.cpp").write_text("#include <google/dense_hash_map>\nint main() { return 0; }\n")
    options = ["--engine", "podman", "--base-image", base, "--setup-network", "host"]
    ran = torchmatrix("shell", *options, "--", "sh", "-c", "g++ map.cpp -o map && ./map && cat /marker", cwd=project)
    assert ran.out == "podman\n"


@pytest.mark.long
def test_a_driver_that_is_too_old_for_the_image_is_named_as_the_cause(locked_project, registry, tmp_path, monkeypatch):
    """A daemon calls NVIDIA's hook for `--gpus`. This stand-in for it refuses in the real one's words."""
    project = copy_of(locked_project, tmp_path)
    shared = PULLING | {"TORCHMATRIX_IMAGE_CACHE": f"{registry}/prepared"}
    assert "too old" not in torchmatrix("shell", "--push-images", "--", "true", cwd=project, env=shared).err
    refusal = "nvidia-container-cli: requirement error: unsatisfied condition: cuda>=12.4, please update your driver"
    hook = tmp_path / "nvidia-container-runtime-hook"
    hook.write_text(f"#!/bin/sh\necho '{refusal}' >&2; exit 1\n")
    hook.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with docker_daemon() as (host, _):
        ran = torchmatrix("shell", "--", "true", cwd=project, env=shared | {"DOCKER_HOST": host})
    assert "The NVIDIA driver is too old: this image asks for one for CUDA 12.4" in ran.err
