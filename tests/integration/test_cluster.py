"""Builds on a real Dask cluster give a local build's bytes, whatever befalls the cluster."""

import re
import socket
import subprocess
import time

import pytest

from support.dask_cluster import dask_cluster, kill, tls_settings
from support.projects import append, build_record, copy_project, edit
from support.tool import COMMAND, torchmatrix
from torchmatrix.files.atomic import remove_tree
from torchmatrix.pipeline.building.compiler_cache import PackageCache

pytestmark = pytest.mark.xdist_group("cluster")

NAME = "clustered"


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """A project with a compiler cache of its own, and the hash of its wheel from a local build."""
    project = copy_project(tmp_path_factory.mktemp("local"))
    edit(project / "setup.py", 'name="saxpy"', f'name="{NAME}"')
    edit(project / "matrix.yaml", "sm_61, sm_86", "sm_61, sm_75, sm_80, sm_86")
    append(project / "kernel.cu", "__global__ void warns() { int never_used = 1; }\n")
    remove_tree(PackageCache("12.4", NAME).folder)
    torchmatrix("build", cwd=project)
    return project, build_record(project, NAME)["sha256"]


@pytest.fixture
def cold(local):
    project, _ = local
    remove_tree(project / "dist")
    remove_tree(PackageCache("12.4", NAME).folder)
    return project


def build_and_kill(project, cluster, victim, variables=None):
    """Kill `victim(worker)` while that worker runs a compiler. Returns what the build printed."""
    argv = ["env", *(f"{name}={value}" for name, value in (variables or {}).items()), *COMMAND, "build"]
    with subprocess.Popen(
        [*argv, "--cluster", cluster.address], cwd=project, stderr=subprocess.PIPE, text=True
    ) as build:
        while not (worker := cluster.compiling_worker()):
            assert build.poll() is None, build.stderr.read()
            time.sleep(0.01)
        kill(victim(worker))
        said = build.stderr.read()
    assert build.returncode == 0, said
    assert "Traceback" not in said
    return said


def steps_sent(said):
    return int(re.search(r"the cluster ran ([0-9]+) steps", said)[1])


def test_a_worker_that_dies_costs_nothing_but_time(local, cold, tmp_path):
    with dask_cluster(tmp_path, workers=2) as cluster:
        said = build_and_kill(cold, cluster, lambda worker: worker)
    assert steps_sent(said) >= 3
    assert build_record(cold, NAME)["sha256"] == local[1]
    assert "never_used" in next(cold.glob("dist/*/*/build.log")).read_text()


def test_a_scheduler_under_tls_that_vanishes_costs_nothing_but_time(local, cold, tmp_path):
    tls = tls_settings(tmp_path)
    with dask_cluster(tmp_path, workers=1, tls=tls) as cluster:
        refused = torchmatrix("build", "--cluster", cluster.address, cwd=cold, code=3)
        assert "distributed.comm.tls" in refused.err
        said = build_and_kill(cold, cluster, lambda _: cluster.scheduler, tls)
    assert "steps run on this machine" in said
    assert build_record(cold, NAME)["sha256"] == local[1]


@pytest.mark.long
def test_workers_fetch_the_compilers_themselves_and_an_error_reads_as_it_does_here(local, cold, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TORCHMATRIX_CACHE", str(tmp_path / "cache"))
        with dask_cluster(tmp_path, workers=2) as cluster:
            patch.undo()
            assert steps_sent(torchmatrix("build", "--cluster", cluster.address, cwd=cold).err) >= 2
            assert build_record(cold, NAME)["sha256"] == local[1]
            broken = copy_project(tmp_path / "broken")
            edit(broken / "kernel.cu", "a * x[i]", "a * z[i]")
            failed = torchmatrix("build", "--cluster", cluster.address, cwd=broken, code=1)
    assert 'kernel.cu(4): error: identifier "z" is undefined' in failed.err
    installed = {folder.name.partition("-")[0] for folder in (tmp_path / "cache/environments").iterdir()}
    assert installed == {"compilers", "cuda"}


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--cluster", "tcp://head-node.invalid:8786"], "mutual TLS"),
        (["--cluster", "localhost"], "not the address of a Dask scheduler"),
        (["--cluster", "localhost:1", "--plain"], "Leave out --plain"),
        (["--cluster", "localhost:1", "--engine", "docker"], "--engine local"),
    ],
)
def test_what_cannot_work_is_refused_before_any_connection(project, options, said):
    assert said in torchmatrix("build", *options, cwd=project, code=2).err


@pytest.mark.long
def test_a_scheduler_that_is_not_there_is_named(project):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert address in torchmatrix("build", "--cluster", address, cwd=project, code=3).err
