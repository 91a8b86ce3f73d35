import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchmatrix.inside.compiler.call import flags
from torchmatrix.inside.compiler.call.command import Command


def command(line):
    tool, *arguments = shlex.split(line)
    return Command(tool, arguments)


@pytest.mark.parametrize(
    ("line", "phase", "outputs", "makes_gpu_code"),
    [
        ("nvcc -c a.cu -o x.o", "compile", ["x.o"], True),
        ("nvcc -dc src/a.cu b.cu -odir out", "compile", ["out/a.o", "out/b.o"], True),
        ("nvcc -x cu -c a.cpp", "compile", ["a.o"], True),
        ("nvcc -x c++ -c a.cu", "compile", ["a.o"], False),
        ("nvcc -c a.cpp", "compile", ["a.o"], False),
        ("nvcc -shared a.cu -Xlinker -S", "link", ["a.out"], True),
        ("nvcc -dlink a.o", "link", ["a_dlink.o"], True),
        ("nvcc -ptx a.cu", "gpu-file", [], False),
        ("nvcc -V", "other", [], False),
        ("g++ -MMD -MF a.o.d -c a.cpp -ob.o", "compile", ["b.o"], False),
        ("g++ -shared a.o -o lib.so", "link", ["lib.so"], False),
        ("g++ -E a.cpp", "other", [], False),
        ("gcc -v", "other", [], False),
    ],
)
def test_what_a_command_does(line, phase, outputs, makes_gpu_code):
    read = command(line)
    assert (read.phase, read.outputs, read.makes_gpu_code) == (phase, outputs, makes_gpu_code)


@given(st.permutations([["-c"], ["my kérnel.cu"], ["-o", "a.c"], ["-I", "llama.cpp"], ["-D", "F=x.cu"], ["-O3"]]))
def test_the_value_of_an_option_is_never_taken_for_a_source(groups):
    read = Command("nvcc", [word for group in groups for word in group])
    assert (read.sources, read.output, read.phase) == (["my kérnel.cu"], "a.c", "compile")


TAKEN = [["-I", "1"], ["-I=2"], ["-I3"], ["--include-path", "4"], ["--include-path=5"]]


@given(st.lists(st.sampled_from([*TAKEN, ["-isystem", "x"], ["x"], ["-Xcompiler", "-I"], ["-lineinfo"]])))
def test_every_spelling_of_a_flag_is_read_and_taking_it_leaves_all_else_in_order(groups):
    read = Command("nvcc", [word for group in groups for word in group])
    assert read.values(flags.INCLUDE) == [group[-1][-1] for group in groups if group in TAKEN]
    assert read.without(flags.INCLUDE).arguments == [word for group in groups if group not in TAKEN for word in group]
    assert read.values(flags.LIBRARY) == []


def test_response_files_are_read_and_a_missing_or_endless_one_is_left_to_the_compiler(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("flags.rsp").write_text('-I"my folder"\n-arch=sm_35')
    Path("loop").write_text("@loop")
    expected = ["-Imy folder", "-arch=sm_35", "-c"]
    assert command("nvcc --options-file flags.rsp -c").expanded().arguments == expected
    assert command("g++ @flags.rsp -c").expanded().arguments == expected
    assert command("g++ @absent @loop").expanded().arguments == ["@absent", "@loop"]


def test_a_link_copies_from_objects_and_archives_but_not_from_shared_libraries(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lib").mkdir()
    for name in ("a.o", "lib/libone.a", "lib/libboth.a", "lib/libboth.so"):
        Path(name).touch()
    assert command("g++ a.o -L lib -lone -lboth -lm -o b.o").static_inputs([]) == ["a.o", "lib/libone.a"]
