"""Old C++ and CUDA build unmodified, each mending is said and recorded, and `port` writes them into the sources."""

import subprocess

import pytest

from support.projects import append, build_record, copy_project, environment_python, wheel_of
from support.repositories import write_files
from support.tool import torchmatrix
from support.user_pythons import new_venv
from torchmatrix.compat import old_code

NVCC = "nvcc -Xcompiler -fPIC -shared"
SHUFFLE = "__global__ void k(float* x) {\n  x[0] = __shfl_xor(x[1], 1);\n}\n"
CARELESS = """__device__ double atomicAdd(double* at, double value) { return *at += value; }
texture<float> table;
__global__ void k(double* x) { atomicAdd(x, tex1Dfetch(table, 0) + FLT_MAX); }
void launch(float* data) { int unused; cudaBindTexture(0, table, data); }
"""


@pytest.fixture
def handmade(tmp_path):
    return copy_project(tmp_path / "handmade", "handmade")


@pytest.fixture
def user(tmp_path):
    return new_venv(tmp_path / "venv", environment_python()).see_packages(environment_python())


def kinds(project, *names):
    return {each["kind"] for each in build_record(project, *names)["adjustments"]}


def test_one_file_gets_every_mending_that_its_errors_call_for_and_a_clean_one_gets_none(handmade):
    flags = "-std=c++11 -Xcompiler -fdiagnostics-color=always -Werror all-warnings"
    command = f"{NVCC} {flags} old.cu -o handmade/old.so\n{NVCC} first.cu -o handmade/new.so\n"
    ran = torchmatrix("build", cwd=write_files(handmade, {"old.cu": CARELESS, "make.sh": command}))
    adjustments = build_record(handmade, "handmade")["adjustments"]
    files = {each["kind"]: each["files"] for each in adjustments if each["kind"] != "archs"}
    assert files == {
        rule: ["old.cu"] for rule in ("texture-references", "own-atomic-add", "standard-includes", "werror")
    }
    assert ran.err.index("will mend: old.cu:2: texture references") < ran.err.index("compile")
    assert "<cfloat> is included, as no other header brings it in any more [standard-includes]" in ran.err


def test_a_project_keeps_its_own_lerp_under_cxx_20(handmade):
    source = "#include <math.h>\ninline __host__ __device__ float lerp(float a, float b, float t) { return a - t; }\n"
    source += (
        '__global__ void k(float* x) { *x = lerp(x[0], x[1], x[2]); }\nextern "C" int f() { return lerp(9, 1, 2); }\n'
    )
    check = "python -c 'import ctypes; assert ctypes.CDLL(\"handmade/old.so\").f() == 7'"
    write_files(handmade, {"old.cu": source, "make.sh": f"{NVCC} -std=c++20 old.cu -o handmade/old.so && {check}\n"})
    torchmatrix("build", cwd=handmade)
    assert "own-lerp" in kinds(handmade, "handmade")


def test_a_result_that_may_change_needs_the_flag(handmade):
    write_files(handmade, {"old.cu": SHUFFLE, "make.sh": f"{NVCC} -arch=sm_90a old.cu -o handmade/old.so\n"})
    refused = torchmatrix("build", cwd=handmade, code=1)
    assert "old.cu:2 relies on a warp running in lockstep" in refused.err and "--allow-changed-results" in refused.err
    assert not list(handmade.glob("dist/**/*.whl"))
    allowed = torchmatrix("build", "--allow-changed-results", cwd=handmade)
    assert "warp-masks" in kinds(handmade, "handmade") and "results may change" in allowed.err


def test_a_dry_run_lists_everything_at_once(user, tmp_path):
    files = {
        "setup.py": "from setuptools import setup\nsetup(name='old')  # CUDAExtension, nvcc",
        "op.cu": "#include <THC/THC.h>\n#include <CGAL/Epick_d.h>\n#include <ATen/LegacyTHFunctionsCUDA.h>\n" + SHUFFLE,
        ".gitmodules": "path = cutlass",
    }
    (write_files(tmp_path / "old", files) / "cutlass").mkdir()
    arguments = ["--from", tmp_path / "old", "--python", user.root, "--arch", "sm_90a", "--dry-run", "--json"]
    findings = torchmatrix("install", *arguments).json["built"]["findings"]
    assert [(each["kind"], each["rule"], *each["places"]) for each in findings] == [
        ("mended", "thc-header", "op.cu:1"),
        ("blocks", "legacy-th-header", "op.cu:3"),
        ("blocks", "system-library", "op.cu:2"),
        ("blocks", "empty-submodule", "cutlass"),
        ("changes results", "warp-lockstep", "op.cu:5"),
    ]


def test_a_wheel_with_no_code_for_the_gpu_is_not_installed(user, handmade):
    write_files(handmade, {"make.sh": f"{NVCC} -arch=sm_90a first.cu -o handmade/first.so\n"})
    before = user.files()
    ran = torchmatrix("install", "--from", handmade, "--python", user.root, "--arch", "sm_86", code=1)
    assert "handmade has no code for sm_86" in ran.err and user.files() == before


def test_a_leftover_arch_beside_torchs_own_is_no_deliberate_choice(handmade):
    commands = [f"{NVCC} -gencode arch=compute_{n},code=sm_{n} first.cu -o handmade/{n}.so\n" for n in (52, 61)]
    torchmatrix("build", cwd=write_files(handmade, {"make.sh": "".join(commands)}))
    old, kept = build_record(handmade, "handmade")["binaries"]
    assert (old["sass"], kept["sass"]) == (["sm_61", "sm_86"], ["sm_61"])


def test_the_patch_from_port_leaves_nothing_to_mend(user, handmade):
    old = "\ufeff" + CARELESS.replace("\n", "\r\n")
    write_files(handmade, {"src/old.cu": old, "make.sh": f"{NVCC} -arch=sm_35 src/old.cu -o handmade/old.so\n"})
    patch = torchmatrix("port", handmade, "--python", user.root, "--arch", "sm_86").out
    assert (handmade / "src/old.cu").read_bytes() == old.encode()
    subprocess.run(["git", "apply", "--ignore-whitespace"], input=patch.encode(), cwd=handmade, check=True)
    assert "-arch=sm_86" in (handmade / "make.sh").read_text()
    append(handmade / "matrix.yaml", "build: {mend: {old_code: false}}\n")
    torchmatrix("build", cwd=handmade)
    assert kinds(handmade, "handmade") == {"archs"}


@pytest.mark.long
def test_a_project_that_needs_every_rule_builds_on_cuda_13_and_gives_the_right_results(tmp_path):
    project = copy_project(tmp_path / "antique", "antique")
    torchmatrix("build", "--test", cwd=project)
    for_cpp = {name for name, rule in old_code.rules().items() if rule.mend and (rule.shims(name) or rule.in_copy)}
    by_code = {"warp-lockstep", "vendored-cub", "device-link", "same-stem", "cxx11-abi", "cuda_path"}
    used = kinds(project, "antique", "cu130-torch2.11.0-py312")
    # That rule needs C++20, and has a test of its own.
    assert (for_cpp - {"own-lerp"}) | by_code <= used


def test_old_code_that_the_build_does_not_read_leaves_the_wheel_as_it_was(built):
    before = wheel_of(built).read_bytes()
    write_files(built, dict.fromkeys(["unused.cpp", "examples/old.cpp"], "void f(at::Type& type);\n"))
    said = torchmatrix("build", cwd=built).err
    assert "will mend: unused.cpp: " in said and "examples/" not in said and "adjusted: at::Type" not in said
    assert wheel_of(built).read_bytes() == before
