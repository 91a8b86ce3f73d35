"""Which C++ files a package's build may read, and so which rewrites are told and recorded for it."""

from support.repositories import write_files
from torchmatrix.compat import old_code
from torchmatrix.inside.shared.building import CompilerCall
from torchmatrix.matrix.project import read_project
from torchmatrix.pipeline.building.edits import edits_in
from torchmatrix.sources.cpp_files import with_included
from torchmatrix.sources.mending import mended
from torchmatrix.sources.source import open_source

OLD = "void f(at::Type& type);\n"
FILES = {
    "ours/setup.py": "",
    "ours/op.cpp": '#include "op.h"\n#include <lib/used.h>\n// #include "unused.h"\n',
    "ours/op.h": f'{OLD}#define GENERIC "../generic/op.inl"\n',
    "ours/unused.h": OLD,
    "generic/op.inl": '#include "op.inl"\n',
    "theirs/setup.py": "",
    "theirs/op.h": OLD,
    "theirs/include/lib/used.h": OLD,
    "theirs/include/other/used.h": OLD,
}


def source_in(folder):
    return open_source(read_project(str(write_files(folder, FILES))), folder)


def recorded(source, compiled):
    copy = mended(source, {"aten-type": old_code.rules()["aten-type"]}, "3.12", ["ours"])
    calls = [CompilerCall(file, "compile", "stock", False, 0, 0, [], []) for file in compiled]
    return {each.file for each in edits_in(None, source, copy, source.package("ours"), calls)}


def test_includes_are_followed_through_any_folder_and_macro_but_no_comment(tmp_path):
    found = with_included(source_in(tmp_path).tree, ["ours/op.cpp"])
    assert found == {"ours/op.cpp", "ours/op.h", "generic/op.inl", "theirs/include/lib/used.h"}


def test_only_the_rewrites_of_files_that_were_compiled_are_recorded(tmp_path):
    assert recorded(source_in(tmp_path), ["ours/op.cpp"]) == {"ours/op.h", "theirs/include/lib/used.h"}


def test_a_generated_file_may_have_read_any_of_the_packages_own(tmp_path):
    assert recorded(source_in(tmp_path), ["build/made.cpp"]) == {
        "ours/op.h",
        "ours/unused.h",
        "theirs/include/lib/used.h",
    }
