import pytest

from torchmatrix.inside.compiler.cached.request import after_preprocessing, request_of
from torchmatrix.inside.compiler.call.command import Command


def request(line):
    tool, *arguments = line.split()
    return request_of(Command(tool, arguments))


def test_the_output_and_the_dependency_file_are_taken_out():
    found = request("nvcc --generate-dependencies-with-compile --dependency-output k.d -c k.cu -o k.o -O3")
    assert (found.arguments, found.output, found.dependency_file) == (["-c", "k.cu", "-O3"], "k.o", "k.d")
    assert request("g++ -MD -MT target -c a.cpp -o sub/a.o").dependency_file == "sub/a.d"
    assert request("g++ -c a.cpp").dependency_file is None


@pytest.mark.parametrize(
    "line",
    [
        "g++ -c a.cpp b.cpp",
        "g++ a.cpp -o program",
        "g++ -c a.cpp -o /dev/null",
        "g++ -c a.cpp --coverage",
        "g++ -c a.cpp -fprofile-use=data",
        "g++ -c a.cpp -march=native",
        "g++ -c a.cpp -Wp,-MD,a.d",
        "g++ -c -x c a.cpp",
        "nvcc -c k.cu --keep",
        "nvcc -c k.cu -Xcompiler=-O2,-save-temps",
    ],
)
def test_a_command_with_effects_that_the_cache_cannot_see_is_left_alone(line):
    assert request(line) is None


def test_a_verbose_assembler_is_no_verbose_compiler():
    assert request("nvcc -c k.cu -Xptxas -v") and not request("nvcc -c k.cu -v")


def test_debug_information_goes_only_where_the_link_would_strip_it():
    flags = ["-g", "-O2", "-I", "a", "-DB", "-ffile-prefix-map=/x=.", "-fPIC"]
    assert after_preprocessing(flags, is_stripped=True) == ["-O2", "-fPIC"]
    assert after_preprocessing(flags, is_stripped=False) == ["-g", "-O2", "-ffile-prefix-map=/x=.", "-fPIC"]
