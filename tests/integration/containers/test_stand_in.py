"""Real builds in Docker, on the stand-in for the newer conda images."""

import json
import os
import signal
import subprocess
import zipfile
from uuid import uuid4

import pytest

from support.projects import ID, append, build_record, copy_project, edit, wheel_of
from support.services import wait_until
from support.standins import NEW_CONDA, stand_in
from support.tool import COMMAND, torchmatrix

pytestmark = [pytest.mark.containers, pytest.mark.xdist_group("stand-in")]


@pytest.fixture(scope="module")
def in_docker():
    return {"TORCHMATRIX_ENGINE": "docker", "TORCHMATRIX_BASE_IMAGE": stand_in("docker", NEW_CONDA)}


@pytest.fixture(scope="module")
def built_in_docker(in_docker, tmp_path_factory):
    project = copy_project(tmp_path_factory.mktemp("docker"))
    append(project / "setup.py", "import socket\nprint('interfaces:', [name for _, name in socket.if_nameindex()])\n")
    torchmatrix("build", "--test", cwd=project, env=in_docker)
    return project


@pytest.fixture(scope="module")
def image(built_in_docker, docker):
    label = f"label=org.torchmatrix.base-id={build_record(built_in_docker)['base']['image_id']}"
    names = docker("images", "--filter", label, "--format", "{{.Repository}}:{{.Tag}}").split()
    return next(name for name in names if ID in name)


def test_the_wheel_is_tested_and_its_record_names_the_base_that_was_really_used(built_in_docker, docker):
    record = build_record(built_in_docker)
    assert (record["engine"], record["sass"], record["ptx"]) == ("docker", ["sm_61", "sm_86"], ["sm_86"])
    assert record["base"]["image"] == NEW_CONDA.tag
    assert record["base"]["image_id"] == docker("image", "inspect", "--format", "{{.Id}}", NEW_CONDA.tag)
    (run,) = json.loads((wheel_of(built_in_docker).parent / "evidence.json").read_text())
    assert (run["engine"], run["status"], run["gpu"]) == ("docker", "passed", None)


def test_an_engine_that_cannot_give_a_gpu_is_quoted(built_in_docker, in_docker):
    said = torchmatrix("test", "--require-gpu", cwd=built_in_docker, env=in_docker, code=3).err
    assert "docker said: " in said and "could not select device driver" in said


def test_the_wheel_does_not_inherit_the_glibc_or_the_paths_of_the_image(built_in_docker):
    wheel = wheel_of(built_in_docker)
    assert wheel.name.endswith("manylinux_2_17_x86_64.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert not [name for name in archive.namelist() if b"/opt/conda" in archive.read(name)]


def test_the_compile_had_no_network(built_in_docker):
    assert "interfaces: ['lo']" in (wheel_of(built_in_docker).parent / "build.log").read_text()


def test_a_wheel_from_another_engine_serves_auto_but_not_a_named_engine(built_in_docker, built, in_docker):
    assert torchmatrix("build", "--json", "--engine", "auto", cwd=built).json["results"][0]["status"] == "cached"
    (result,) = torchmatrix("build", "--json", cwd=built, env=in_docker).json["results"]
    assert (result["status"], result["engine"]) == ("built", "docker")


def test_docker_finds_the_kernels_that_the_local_engine_compiled(built_in_docker, project, in_docker):
    append(project / "kernel.cu", f"__global__ void unique_{uuid4().hex}() {{}}\n")
    hows = []
    for variables in ({"TORCHMATRIX_ENGINE": "local"}, in_docker):
        torchmatrix("build", cwd=project, env=variables)
        hows += [file["how"] for file in build_record(project)["files"] if file["file"] == "kernel.cu"]
    assert hows == ["stock", "cached"]


def test_plain_docker_run_makes_editable_installs_as_any_user_with_a_warm_cache(image, project, docker, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    subprocess.run(["chown", "-R", "4321", project, home], check=True)
    run = ["run", "--rm", "--network=none", "-u", "4321", "-v", f"{project}:/project", "-w", "/project"]
    run += ["-v", f"{home}:/home/developer", "-e", "TORCH_CUDA_ARCH_LIST=8.6", image, "sh", "-ec"]
    script = "ccache -z; pip install --no-build-isolation -e .; cd /; python -c 'import saxpy'; ccache --print-stats"
    cold, warm = (dict(line.split("\t") for line in docker(*run, script).splitlines() if "\t" in line) for _ in "12")
    assert int(cold["cache_miss"]) >= 2
    assert int(warm["cache_miss"]) == 0
    assert int(warm["direct_cache_hit"]) + int(warm["preprocessed_cache_hit"]) == 2


def test_a_shell_works_in_the_current_folder_and_passes_on_the_exit_code(built_in_docker, project, in_docker):
    script = "nvcc -c kernel.cu -o kernel.o && echo $TORCH_CUDA_ARCH_LIST && exit 7"
    assert torchmatrix("shell", "--", "sh", "-c", script, cwd=project, env=in_docker, code=7).out == "6.1;8.6+PTX\n"
    assert (project / "kernel.o").stat().st_uid == os.getuid()


@pytest.mark.parametrize(("signal_number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_no_container_outlives_a_build_that_is_stopped(
    built_in_docker, project, in_docker, docker, signal_number, code
):
    mark = f"{os.getpid()}{signal_number}"
    edit(project / "setup.py", "setup(\n", f"import os\nos.system('sleep {mark}')\nsetup(\n")

    def sleeping():
        return subprocess.run(["pgrep", "-fx", f"sleep {mark}"], capture_output=True).stdout

    with subprocess.Popen([*COMMAND, "build"], cwd=project, env={**os.environ, **in_docker}) as build:
        with open(f"/proc/{int(wait_until(sleeping))}/cgroup") as file:
            groups = file.read()
        (container,) = [name for name in docker("ps", "--quiet", "--no-trunc").split() if name in groups]
        build.send_signal(signal_number)
    assert build.returncode == code
    wait_until(lambda: container not in docker("ps", "--all", "--quiet", "--no-trunc"), 30)
    assert not sleeping()
    assert not list(project.glob("dist/**/*.whl"))
