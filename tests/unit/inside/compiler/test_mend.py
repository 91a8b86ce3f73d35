from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchmatrix.inside.compiler.call.command import Command
from torchmatrix.inside.compiler.mend.repairs import PACKAGE_FOLDER, mend
from torchmatrix.matrix.settings import MendSettings

ALL = list(MendSettings.model_fields)
TORCH = "-I/site/torch/include"
FAULTS = {
    "-std=c++14": "-std=c++17",
    "-std c++11": "-std=c++17",
    "-Xcompiler=-O2,-std=gnu++1y": "-Xcompiler=-O2,-std=gnu++17",
    "-Xcompiler -march=native": "-Xcompiler -march=x86-64",
    "-mtune=native": "-mtune=generic",
    "-isystem /usr/include/": "",
    "-Xcompiler -isystem/usr/include": "",
    "-I/usr/include": "",
    "-I/usr/local/cuda/include": "-I/toolkit/include",
    "-L/usr/local/cuda-10.2/targets/x86_64-linux/lib": "-L/toolkit/lib",
    "-Wl,-rpath,/usr/local/cuda/lib64": "-Wl,-rpath,/toolkit/lib64",
}
SOUND = [
    "-std=c++20",
    "-std=c99",
    "-march=haswell",
    "-I/usr/include/eigen3",
    "-I/usr/local/cudnn",
    "-I/a/usr/local/cuda",
]


def mended(line, kinds=ALL, gcc=11):
    policy = SimpleNamespace(mend=kinds, cxx_min=17, old_code={})
    layout = SimpleNamespace(cuda_home="/toolkit", compilers="/compilers")
    settings = SimpleNamespace(policy=policy, layout=layout, gcc=gcc, folder="/wrapper")
    command, adjustments = mend(Command("nvcc", line.split()), settings)
    return " ".join(command.arguments), adjustments


@given(st.lists(st.sampled_from([*FAULTS, *SOUND])))
def test_each_fault_is_mended_and_noted_wherever_it_stands_and_all_else_stays(flags):
    line, adjustments = mended(" ".join([TORCH, *flags]))
    assert line == " ".join(filter(None, [TORCH, *(FAULTS.get(flag, flag) for flag in flags)]))
    assert bool(adjustments) == any(flag in FAULTS for flag in flags)
    assert mended(line) == (line, [])


def test_with_every_switch_off_nothing_changes():
    line = " ".join([TORCH, *FAULTS])
    assert mended(line, []) == (line, [])


def test_a_host_compiler_of_the_projects_own_is_noted():
    assert mended("-ccbin /wrapper/bin/gcc -c a.cu")[1] == []
    ((kind, note),) = mended("-ccbin=/usr/bin/g++-5 -c a.cu")[1]
    assert kind == "compiler" and "/usr/bin/g++-5" in note


def test_a_file_that_cannot_include_torch_keeps_its_standard():
    assert mended("-std=c++11 -c a.cu") == ("-std=c++11 -c a.cu", [])


@pytest.mark.parametrize(("source", "gcc", "added"), [("a.cu", 9, " -std=c++17"), ("a.cu", 11, ""), ("a.c", 9, "")])
def test_a_compilers_own_default_is_raised_too(source, gcc, added):
    assert mended(f"{TORCH} -c {source}", gcc=gcc)[0] == f"{TORCH} -c {source}{added}"


def test_a_relative_include_folder_is_found_from_ninjas_folder_and_comes_last(tmp_path, monkeypatch):
    (tmp_path / "include").mkdir()
    (tmp_path / "build/temp.linux").mkdir(parents=True)
    monkeypatch.setenv(PACKAGE_FOLDER, str(tmp_path))
    line = "-Iinclude -Iabsent -I/other -c a.cu"
    monkeypatch.chdir(tmp_path / "build")
    assert mended(line) == (line, [])
    monkeypatch.chdir(tmp_path / "build/temp.linux")
    assert mended(line)[0] == f"{line} -I{tmp_path}/include"
