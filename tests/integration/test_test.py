"""`torchmatrix test`, with a stand-in driver: the watcher, the variants and the bundles are the real ones."""

import json
import os
import shutil
import subprocess
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass, replace

import pytest

from support.fake_driver import fake_gpu
from support.projects import ID, append, copy_project, edit, environment_python
from support.tool import torchmatrix
from torchmatrix.cli.progress import Progress
from torchmatrix.engines.extended import Extended
from torchmatrix.engines.local import LocalEngine
from torchmatrix.engines.protocol import Choice, EngineOptions
from torchmatrix.matrix.matrix import read_matrix
from torchmatrix.pipeline import environments
from torchmatrix.pipeline.project import open_project
from torchmatrix.pipeline.testing import run as stage
from torchmatrix.pipeline.testing import testbed
from torchmatrix.records.build import read_built
from torchmatrix.records.evidence import has_failed, levels, read_runs
from torchmatrix.wheels.audit import audit_wheel
from torchmatrix.wheels.wheel import unpacked

FOLDER = f"dist/{ID}/launcher"
UNPROVED = {"sm_75": "compiled", "sm_80": "compiled", "sm_90": "compiled"}


@pytest.fixture(scope="module")
def launcher_once(tmp_path_factory):
    folder = copy_project(tmp_path_factory.mktemp("launcher"), "launcher")
    torchmatrix("build", cwd=folder)
    return folder


@pytest.fixture
def launcher(launcher_once, tmp_path):
    return shutil.copytree(launcher_once, tmp_path / "launcher")


@pytest.fixture
def gpu(tmp_path):
    return fake_gpu(tmp_path / "driver")


def proved(project):
    record, runs = read_built(project / FOLDER).record, read_runs(project / FOLDER)
    return levels(record, runs), has_failed(record, runs)


def rows(ran):
    return [(each["variant"], each["status"], each["arch"], each["level"]) for each in ran.json["results"]]


def set_command(project, command):
    edit(project / "matrix.yaml", "pytest tests", json.dumps(command))


def run_bundle(file, folder, *arguments, env=None, python=None):
    argv = [python or environment_python(), file, *arguments]
    return subprocess.run(argv, cwd=folder, env=os.environ | (env or {}), capture_output=True, text=True)


def test_a_launch_on_a_gpu_proves_that_arch_for_those_bytes(launcher, gpu):
    ran = torchmatrix("test", "--require-gpu", "--json", cwd=launcher, env=gpu)
    assert rows(ran) == [(None, "passed", "sm_90", "native")]
    (run,), record = read_runs(launcher / FOLDER), read_built(launcher / FOLDER).record
    assert (run.wheel_sha256, run.tested_sha256) == (record.sha256, record.sha256)
    assert (run.gpu.name, run.launched, run.counts.passed) == ("Stand-in", ("launcher/kernel.so",), 1)
    assert "test_it_launches" in (launcher / FOLDER / "junit.xml").read_text()
    assert proved(launcher) == (UNPROVED | {"sm_90": "native"}, False)


def test_tests_that_pass_without_a_launch_prove_nothing_and_fail_require_gpu(launcher, gpu):
    set_command(launcher, "python -c 'import launcher'")
    assert "no test launched a kernel" in torchmatrix("test", cwd=launcher, env=gpu).err
    assert proved(launcher) == (UNPROVED, False)
    assert "no test launched a kernel" in torchmatrix("test", "--require-gpu", cwd=launcher, env=gpu, code=1).err
    assert proved(launcher) == (UNPROVED, True)


@pytest.mark.parametrize("flag", ["--require-gpu", "--sanitize", "--all-archs"])
def test_what_needs_a_gpu_says_so_and_leaves_no_evidence(launcher, flag):
    assert f"{flag} was given" in torchmatrix("test", flag, cwd=launcher, code=3).err
    assert read_runs(launcher / FOLDER) == []


def test_all_archs_catches_a_bug_in_one_older_path(launcher, gpu):
    ran = torchmatrix("test", "--all-archs", "--json", cwd=launcher, env=gpu, code=1)
    expected = [("sm_75", "failed", "sm_75", "ptx"), ("sm_80", "passed", "sm_80", "ptx")]
    assert rows(ran) == [(None, "passed", "sm_90", "native"), *expected]
    assert f"{ID} as sm_75: the tests failed" in ran.err
    assert proved(launcher) == ({"sm_75": "compiled", "sm_80": "ptx", "sm_90": "native"}, True)
    assert len(list(launcher.rglob("*.whl"))) == 1


@pytest.mark.parametrize(
    ("arch", "cuda", "said"), [(75, 13000, "sm_80 is newer than this GPU"), (90, 12020, "PTX up to CUDA 12.2")]
)
def test_all_archs_passes_over_what_this_machine_cannot_run(launcher, tmp_path, arch, cuda, said):
    ran = torchmatrix("test", "--all-archs", "--json", cwd=launcher, env=fake_gpu(tmp_path / "driver", arch, cuda))
    assert rows(ran) == [(None, "passed", f"sm_{arch}", "native")]
    assert said in ran.err


def test_all_archs_refuses_sources_other_than_the_wheels(launcher, gpu):
    append(launcher / "kernel.cu", "// changed\n")
    assert "changed since" in torchmatrix("test", "--all-archs", cwd=launcher, env=gpu, code=2).err


def test_a_combination_without_a_wheel_does_not_stop_the_others(launcher):
    edit(launcher / "matrix.yaml", "combinations:\n", 'combinations:\n  - {cuda: "12.1", torch: "2.4.1"}\n')
    ran = torchmatrix("test", "--json", cwd=launcher, code=2)
    assert [result["status"] for result in ran.json["results"]] == ["failed", "skipped"]


def test_without_a_gpu_a_wheel_that_links_to_the_driver_is_imported_with_the_toolkits_stub(launcher):
    edit(launcher / "setup.py", '"cudart_static"', '"cuda", "cudart_static"')
    append(launcher / "kernel.cu", 'extern "C" int cuInit(unsigned);\nextern "C" int start() { return cuInit(0); }\n')
    set_command(
        launcher, "python -c 'import ctypes, launcher; assert ctypes.CDLL(str(launcher.LIBRARY)).start() == 34'"
    )
    assert [each["status"] for each in torchmatrix("build", "--test", "--json", cwd=launcher).json["tests"]] == [
        "passed"
    ]


def test_tests_that_hang_are_a_failed_run(launcher):
    set_command(launcher, "sleep 600")
    assert "time limit" in torchmatrix("test", "--timeout", "0.02", cwd=launcher, code=1).err
    assert proved(launcher) == (UNPROVED, True)


def test_a_sanitizers_finding_fails_passing_tests_and_outlasts_a_plain_run(launcher, gpu, tmp_path):
    stand_in = tmp_path / "driver/compute-sanitizer"
    stand_in.write_text(
        '#!/bin/sh\n[ "$1" = --help ] && exit\nwhile [ "$1" != sh ]; do shift; done\n"$@"\n'
        'echo "========= ERROR SUMMARY: $((PYTORCH_NO_CUDA_MEMORY_CACHING * 3)) errors"\n'
    )
    stand_in.chmod(0o755)
    env = gpu | {"PATH": f"{stand_in.parent}:{os.environ['PATH']}"}
    assert "found 3 errors" in torchmatrix("test", "--sanitize", cwd=launcher, env=env, code=1).err
    torchmatrix("test", cwd=launcher, env=gpu)
    assert proved(launcher) == (UNPROVED, True)


def test_a_bundle_runs_elsewhere_and_its_evidence_comes_back_once_and_only_for_those_bytes(launcher, tmp_path):
    packed = torchmatrix("test", "--all-archs", "--bundle", "dist/tests.pyz", "--json", cwd=launcher)
    assert packed.json["combinations"] == [{"id": ID, "variants": ["sm_75", "sm_80"]}]
    (node := tmp_path / "node").mkdir()
    shutil.move(launcher / "dist/tests.pyz", node)
    with zipfile.ZipFile(node / "tests.pyz") as bundle:
        variant = bundle.extract(next(name for name in bundle.namelist() if "/sm_80/" in name), tmp_path)
    with unpacked(tmp_path / variant) as wheel:
        assert str(audit_wheel(wheel).code) == "no machine code and PTX sm_80"

    done = run_bundle("tests.pyz", node, env=fake_gpu(tmp_path / "driver"))
    assert (done.returncode, f"{ID} as sm_75: failed" in done.stdout) == (1, True), done.stderr
    results = node / "tests.results.json"
    outcomes = json.loads(results.read_text())
    outcomes[-1]["wheels"][0]["wheel_sha256"] = "0" * 64
    (node / "other.json").write_text(json.dumps(outcomes))
    assert "for other bytes" in torchmatrix("test", "--import", node / "other.json", cwd=launcher, code=2).err
    assert "this is the bundle" in torchmatrix("test", "--import", node / "tests.pyz", cwd=launcher, code=2).err
    assert read_runs(launcher / FOLDER) == []

    for _ in range(2):
        torchmatrix("test", "--import", results, cwd=launcher, code=1)
    assert [run.engine for run in read_runs(launcher / FOLDER)] == ["bundle"] * 3
    assert proved(launcher) == ({"sm_75": "compiled", "sm_80": "ptx", "sm_90": "native"}, True)


def test_a_bundle_names_what_the_other_machine_lacks(launcher, tmp_path):
    torchmatrix("test", "--bundle", "tests.pyz", cwd=launcher)
    bare = environment_python().resolve()
    done = run_bundle(launcher / "tests.pyz", tmp_path, python=bare)
    assert (done.returncode, "under Python 3.11 with torch 2.6.0 for CUDA 12.4" in done.stderr) == (3, True)
    assert not list(tmp_path.glob("*.json"))


def test_a_bundle_never_replaces_another_file(launcher):
    assert "is not a bundle" in torchmatrix("test", "--bundle", "setup.py", cwd=launcher, code=2).err


class _WithoutGpu(Extended):
    engine = "docker"

    @contextmanager
    def workspace(self, access):
        with self.inner.workspace(replace(access, gpus=False)) as workspace:
            yield workspace


@dataclass
class _StandInContainers(LocalEngine):
    """An engine that cannot pass the GPU."""

    name = "docker"
    prepared: int = 0

    def prepare(self, recipe, log):
        self.prepared += 1
        return _WithoutGpu(super().prepare(recipe, log), {}, None)


@pytest.mark.parametrize(
    ("asked", "built_with", "images", "engine", "status", "warning"),
    [
        ("auto", "local", 0, "local", "passed", None),
        ("auto", "docker", 1, "local", "passed", "testing with the local engine instead"),
        ("docker", "docker", 1, "docker", "skipped", "so GPU tests will be skipped"),
    ],
)
def test_the_engine_that_tests(launcher, gpu, monkeypatch, capsys, asked, built_with, images, engine, status, warning):
    containers = _StandInContainers()
    choice = Choice(containers, "a stand-in", LocalEngine() if asked == "auto" else None)
    monkeypatch.setattr("torchmatrix.engines.choice.choose_engine", lambda options: choice)
    monkeypatch.setenv("LD_LIBRARY_PATH", gpu["LD_LIBRARY_PATH"])
    edit(launcher / FOLDER / "build.json", '"engine": "local"', f'"engine": "{built_with}"')
    matrix, progress = read_matrix(launcher), Progress(live=False, verbose=False)
    chosen = environments.Environments(EngineOptions(asked), progress)
    testbeds = testbed.Testbeds(chosen, progress)
    (result,) = stage.TestRun(open_project(matrix), testbeds, progress, launcher / "dist").test(matrix.combinations)
    assert (containers.prepared, result.run.engine, result.status) == (images, engine, status)
    said = capsys.readouterr().err
    assert warning in said if warning else "cannot pass" not in said
