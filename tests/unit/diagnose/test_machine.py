"""`doctor` with no package: the rules over made-up facts, and the command on this machine."""

import sys
from dataclasses import replace

import pytest

from support.records import machine
from support.tool import torchmatrix
from support.user_pythons import new_venv
from torchmatrix.diagnose.host_tools import HostTools, find_host_tools
from torchmatrix.diagnose.machine import machine_findings
from torchmatrix.files.atomic import write_whole

WELL = HostTools("/cuda", "CUDA_HOME", "12.4", [], "c++", "12.2", "docker", True, [], {"/cache": 50.0})


def test_a_machine_that_is_well_has_no_findings():
    assert machine_findings(machine("8.6"), WELL) == []


@pytest.mark.parametrize(
    ("here", "found", "causes", "said"),
    [
        (machine(), {}, "warning no-driver", "--gpus all"),
        (machine(driver_cuda="12.4"), {}, "warning no-gpu", "CUDA_VISIBLE_DEVICES"),
        (machine("8.6", driver_cuda="11.8"), {}, "error driver-too-old", "525.60.13"),
        (machine("8.6", cuda=None), {}, "error cpu-only-torch", "without CUDA"),
        (machine("12.0"), {"nvcc": "12.4"}, "warning no-kernel-image warning arch-unsupported-by-toolkit", "sm_120"),
        (machine("8.6", has_headers=False), {}, "error python-headers-missing", "python3.11-dev"),
        (machine("8.6"), {"cuda_home": None, "nvcc": None}, "warning nvcc-not-found", "install CUDA 12.4"),
        (machine("8.6"), {"nvcc": None}, "error nvcc-not-found", "/cuda (CUDA_HOME)"),
        (machine("8.6"), {"cuda_home": ":/a/cuda", "nvcc": None}, "error cuda-home-malformed", "CUDA_HOME=/a/cuda`"),
        (machine("8.6"), {"cuda_home": "/a/bin/", "nvcc": None}, "error cuda-home-malformed", "CUDA_HOME=/a`"),
        (machine("8.6"), {"cuda_home": "/cuda-11:/cuda-12", "nvcc": None}, "error cuda-home-malformed", "=/cuda-12`"),
        (machine("8.6", torch_error="x.so: undefined symbol: ncclA"), {}, "error torch-broken", "off LD_LIBRARY_PATH"),
        (machine("8.6", torch_error="version `GLIBCXX_3.4.29' not found"), {}, "error torch-broken", "libstdcxx-ng"),
        (machine("8.6", torch_error="version `GLIBC_2.28' not found"), {}, "error torch-broken", "system's glibc"),
        (machine("8.6"), {"nvcc": "13.0"}, "error cuda-torch-mismatch", "is 13.0, and torch is for CUDA 12.4"),
        (machine("8.6"), {"nvcc": "12.6"}, "warning cuda-torch-mismatch", "12.6"),
        (machine("8.6"), {"missing_headers": ["cusparse.h"]}, "error cuda-headers-missing", "cusparse.h"),
        (machine("8.6"), {"gcc": "14.1"}, "error host-compiler-too-new", "CXX=g++-13"),
        (machine("8.6"), {"gcc": "8.5"}, "error host-compiler-too-old", "needs 9"),
        (machine("8.6"), {"gcc": None}, "warning host-compiler-missing", "c++"),
        (machine("8.6"), {"engine_has_gpus": False}, "warning no-gpu-in-container", "Container Toolkit"),
        (machine("8.6"), {"free_gigabytes": {"/cache": 2.5}}, "warning disk-low", "2.5 GB"),
    ],
)
def test_each_fault_is_named_with_its_fix(here, found, causes, said):
    findings = machine_findings(here, replace(WELL, **found))
    assert " ".join(f"{finding.severity} {finding.cause}" for finding in findings) == causes
    assert said in f"{findings[0].evidence} {findings[0].fix}"


def doctor(user, *arguments, **variables):
    ran = torchmatrix("doctor", *arguments, "--python", user.python, "--json", env=variables, code=1)
    return {finding["cause"]: finding["evidence"] for finding in ran.json["findings"]}, ran.json["facts"]


@pytest.mark.parametrize(
    ("code", "cause", "said"),
    [
        (None, "torch-missing", "has no torch"),
        ("raise OSError('libcudnn.so.9: no such file')", "torch-broken", "libcudnn.so.9"),
        ("import os; os.kill(os.getpid(), 9)", "torch-broken", "signal 9"),
    ],
)
def test_it_works_when_torch_is_absent_or_broken(tmp_path, code, cause, said):
    user = new_venv(tmp_path / "venv", sys.executable)
    if code:
        (user.site / "torch.py").write_text(code)
    findings, facts = doctor(user)
    assert said in findings[cause] and facts["torch"] is None and facts["glibc"]


def test_it_asks_the_programs_that_a_build_would_find(tmp_path):
    """They are stand-ins, alone on PATH."""
    answers = {
        "nvcc": "echo 'Cuda compilation tools, release 11.8, V11.8.89'",
        "c++": "echo '#define __GNUC__ 13'; echo '#define __GNUC_MINOR__ 2'",
        "docker": "echo 'permission denied' >&2; exit 1",
        "podman": """echo '{"host": {}}'""",
    }
    (tmp_path / "bin").mkdir()
    for name, script in answers.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    user = new_venv(tmp_path / "venv", sys.executable)
    findings, facts = doctor(user, "--engine", "auto", PATH=tmp_path / "bin", CUDA_HOME=None, CUDA_PATH=None, CXX=None)
    assert findings["host-compiler-too-new"] == "c++ is gcc 13.2, and nvcc 11.8 takes up to 11"
    assert (
        "cuda_runtime.h" in findings["cuda-headers-missing"] and "permission denied" in findings["engine-unavailable"]
    )
    assert facts["CUDA_HOME"] == f"{tmp_path} (from PATH)" and facts["engine"].startswith("podman")


@pytest.mark.parametrize("is_link", [True, False])
def test_an_nvcc_that_only_leads_to_a_toolkit_is_told_from_a_partial_toolkit(tmp_path, monkeypatch, is_link):
    real, nvcc = tmp_path / "cuda-12.4", tmp_path / "bin/nvcc"
    write_whole(real / "include/cuda_runtime.h", b"")
    write_whole(real / "bin/nvcc", b'#!/bin/sh\necho "release 12.4"; echo "#$ _HERE_=${0%/*}" >&2\n')
    write_whole(nvcc, f"#!/bin/sh\nexec {real}/bin/nvcc\n".encode())
    if is_link:
        nvcc.unlink()
        nvcc.symlink_to(real / "bin/nvcc")
    for program in (nvcc, real / "bin/nvcc"):
        program.chmod(0o755)
    for name in ("CUDA_HOME", "CUDA_PATH", "CPATH", "CPLUS_INCLUDE_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(nvcc.parent))
    fixes = {finding.cause: finding.fix for finding in machine_findings(machine("8.6"), find_host_tools("local"))}
    assert f"`export CUDA_HOME={real}`" in fixes["cuda-headers-missing"]
