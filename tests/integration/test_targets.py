"""Mending never yields a wheel that passes and is wrong, and what cannot be mended is explained."""

import shutil

import pytest

from support.projects import append, build_record, copy_project, edit
from support.tool import torchmatrix

NVCC = "nvcc -Xcompiler -fPIC"
FIND_TORCH = "from importlib.util import find_spec; print(*find_spec('torch').submodule_search_locations)"
TORCH_HEADERS = f'-std=c++17 -I$(python -c "{FIND_TORCH}")/include'


@pytest.fixture
def handmade(tmp_path):
    return copy_project(tmp_path / "handmade", "handmade")


def build(project, *commands, code=0):
    (project / "make.sh").write_text("\n".join(commands) + "\n")
    return torchmatrix("build", cwd=project, code=code)


def code_by_binary(project):
    binaries = build_record(project, "handmade")["binaries"]
    return {binary["path"].removeprefix("handmade/"): (binary["sass"], binary["ptx"]) for binary in binaries}


def test_deliberate_targets_stay_and_each_binary_is_audited(handmade):
    ran = build(
        handmade,
        f"{NVCC} -c first.cu -gencode arch=compute_60,code=sm_60",
        f"{NVCC} -c second.cu -gencode arch=compute_80,code=sm_80",
        "g++ -shared first.o second.o -o handmade/mixed.so -L$CUDA_HOME/lib64 -lcudart",
        f"{NVCC} -shared first.cu -arch=sm_90a -o handmade/hopper.so",
        f"{NVCC} -shared second.cu -arch=sm_35 -o handmade/kepler.so",
    )
    assert code_by_binary(handmade) == {
        "mixed.so": (["sm_60", "sm_80"], []),
        "hopper.so": (["sm_90a"], ["sm_90", "sm_90a"]),
        "kepler.so": (["sm_61", "sm_86"], ["sm_86"]),
    }
    assert "a part of handmade/mixed.so does not run on sm_61" in ran.err
    assert "handmade/hopper.so does not run on sm_61 sm_86" in ran.err


def test_the_lowest_arch_of_a_project_is_not_undercut_even_by_a_link(handmade):
    ran = build(
        handmade,
        f"{NVCC} -dc first.cu second.cu -arch=sm_70",
        f"{NVCC} -dlink first.o second.o -arch=sm_70 -o linked.o",
        "g++ -shared first.o second.o linked.o -o handmade/separate.so -L$CUDA_HOME/lib64 -lcudart -lcudadevrt",
        f"{NVCC} -c first.cu -arch=sm_70 -o whole.o",
        f"{NVCC} -shared whole.o -o handmade/whole.so",
    )
    assert code_by_binary(handmade) == {"separate.so": (["sm_86"], []), "whole.so": (["sm_86"], ["sm_86"])}
    assert "sm_61 is left out, being below the project's lowest arch" in ran.err


def test_a_kernel_from_before_volta_keeps_its_warps_in_step(handmade):
    ran = build(handmade, f"{NVCC} -shared shuffle.cu -arch=sm_35 -o handmade/shuffle.so")
    assert code_by_binary(handmade) == {"shuffle.so": (["sm_61", "sm_86"], ["sm_61"])}
    assert "made from compute_61" in ran.err
    build(handmade, f"{NVCC} -shared shuffle.cu -o handmade/shuffle.so")
    assert code_by_binary(handmade) == {"shuffle.so": (["sm_61", "sm_86"], ["sm_61"])}
    append(handmade / "matrix.yaml", "build: {mend: {skip: warp-lockstep}}\n")
    ran = build(handmade, f"{NVCC} -c shuffle.cu", code=1)
    assert "shuffle.cu:2 uses a warp intrinsic without `_sync`" in ran.err


def test_a_project_above_every_planned_arch_is_refused_unless_the_lower_one_is_named(handmade):
    command = f"{NVCC} -shared first.cu -arch=sm_90 -o handmade/first.so"
    assert "compiles for sm_90 and up, and every planned arch is lower" in build(handmade, command, code=1).err
    assert not list(handmade.glob("dist/**/*.whl"))
    edit(handmade / "matrix.yaml", '"2.6.0"}', '"2.6.0", archs: [sm_61]}')
    build(handmade, command)
    assert code_by_binary(handmade) == {"first.so": (["sm_61"], ["sm_61"])}


def test_gpu_code_from_elsewhere_fails_the_build_however_it_gets_in(handmade):
    ready = f"{NVCC} -c first.cu -o ready.o && ar rc libready.a ready.o && {NVCC} -shared ready.o -o ready.so"
    torchmatrix("shell", "--", "sh", "-c", ready, cwd=handmade)
    ran = build(
        handmade,
        "cp ready.so handmade/copied.so",
        f"{NVCC} -shared second.cu ready.o -o handmade/object.so",
        f"{NVCC} -shared second.cu -L. -Xlinker -u,_Z5firstPf -lready -o handmade/archive.so",
        code=1,
    )
    for name in ("copied", "object", "archive"):
        assert f"GPU code in handmade/{name}.so was not compiled by this build" in ran.err


def test_a_kernel_that_the_project_quietly_does_without_fails_the_build(handmade):
    commands = [f"{NVCC} -shared {name}.cu -o handmade/{name}.so || true" for name in ("first", "half")]
    assert "atomicAdd on half" in build(handmade, *commands, code=1).err


def test_a_known_switch_makes_a_project_compile_rather_than_download(tmp_path):
    project = copy_project(tmp_path / "downloads", "downloads")
    torchmatrix("build", cwd=project)
    assert "first.cu" in [item["file"] for item in build_record(project, "downloads")["files"]]
    wheel = next(project.glob("dist/*/*/*.whl"))
    shutil.unpack_archive(wheel, tmp_path / "ready", "zip")
    ready = tmp_path / "ready/downloads/kernels.so"
    append(project / "matrix.yaml", f'build: {{env: {{MAMBA_FORCE_BUILD: "FALSE", READY_MADE: "{ready}"}}}}\n')
    assert "was not compiled by this build" in torchmatrix("build", cwd=project, code=1).err


@pytest.mark.parametrize(
    ("file", "flags", "expected"),
    [
        ("half.cu", "-arch=sm_35", ["half.cu:3 uses atomicAdd on half", "needs sm_70"]),
        ("wmma.cu", "", ["wmma.cu:4 uses wmma", "needs sm_70"]),
        ("bf16.cu", "", ["bf16.cu:3 uses bfloat16", "needs sm_80"]),
    ],
)
def test_a_feature_above_the_lowest_arch_is_named_with_the_edit(handmade, file, flags, expected):
    """The log shows the command as the project wrote it, as ninja's does."""
    ran = build(handmade, "set -x", f"{NVCC} -c {file} {flags}", code=1)
    for text in [*expected, "remove sm_61 from `archs`", "`archs: [sm_86]`"]:
        assert text in ran.err


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (f"g++ {TORCH_HEADERS} -c dispatch.cpp", ["dispatch.cpp:5", "`.type()`", "2.5.1 is the last torch"]),
        (f"g++ {TORCH_HEADERS} -c $PWD/thc.cpp", ["  thc.cpp:1", "THC/THC.h", "1.10.2 is the last torch"]),
        ("python ffi_build.py", ["torch.utils.ffi", "0.4.1 is the last torch"]),
    ],
    ids=["dispatch", "thc", "ffi"],
)
def test_an_api_that_torch_removed_is_named_with_the_last_torch_that_has_it(handmade, command, expected):
    append(handmade / "matrix.yaml", "build: {mend: {old_code: false}}\n")
    (handmade / "ffi_build.py").write_text("from torch.utils.ffi import create_extension\n")
    ran = build(handmade, command, code=1)
    for text in expected:
        assert text in ran.err
