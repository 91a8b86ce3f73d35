import os
import shutil

import pytest

from support.compilers import Workspace
from torchmatrix.inside.compiler.cached.store import is_replaceable

FILES = {"a.cpp": "int value(); int twice() { return 2 * value(); }", "b.cpp": "int value() { return VALUE; }"}
LINK = ("g++", "-shared", "a.o", "-Learly", "-Llate", "-lvalue", "-o", "a.so")


def workspace(folder, **options):
    work = Workspace(folder, FILES | {"early/empty": "", "late/empty": ""}, **options)
    work.run("g++", "-fPIC", "-c", "a.cpp", "-o", "a.o")
    return work


def archive(work, folder, value, flags="rcsD"):
    work.run("g++", "-fPIC", f"-DVALUE={value}", "-c", "b.cpp", "-o", "b.o")
    work.run("x86_64-conda-linux-gnu-ar", flags, f"{folder}/libvalue.a", "b.o")


def link(work, *flags):
    """How the library was made. It must be what the linker makes."""
    work.run(*LINK, *flags, "-Wl,--no-demangle")
    assert work.last_how == "stock"
    expected = (work.source / "a.so").read_bytes(), (work.source / "a.so").stat().st_mode
    (work.source / "a.so").unlink()
    assert work.run(*LINK, *flags).stdout == ""
    assert ((work.source / "a.so").read_bytes(), (work.source / "a.so").stat().st_mode) == expected
    return work.last_how


def test_whatever_a_link_reads_is_part_of_its_key(tmp_path):
    work = workspace(tmp_path / "w")
    archive(work, "late", 1)
    assert [link(work), link(work), link(work, "-Wl,-z,now")] == ["stock", "cached", "stock"]
    archive(work, "late", 2)
    assert [link(work), link(work)] == ["stock", "cached"]
    archive(work, "early", 3)
    assert link(work) == "stock"
    work.run("g++", "-fPIC", "-O2", "-c", "a.cpp", "-o", "a.o")
    assert link(work) == "stock"


@pytest.mark.parametrize("how", ["by its file name", "through a link that led nowhere"])
def test_a_library_that_appears_earlier_in_the_path_is_noticed(how, tmp_path):
    work = workspace(tmp_path / "w")
    archive(work, "late", 1)
    (work.source / "late/value.a").symlink_to("libvalue.a")
    (work.source / "other").mkdir()
    if how != "by its file name":
        (work.source / "early/libvalue.a").symlink_to("../other/libvalue.a")
    assert [link(work, "-l:value.a"), link(work, "-l:value.a")] == ["stock", "cached"]
    archive(work, "other", 2)
    if how == "by its file name":
        (work.source / "early/value.a").symlink_to("../other/libvalue.a")
    assert link(work, "-l:value.a") == "stock"


def test_an_output_that_is_no_regular_file_is_never_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "file").touch()
    outputs = {"/dev/null": False, "-": False, "pipe": False, "file": True, "new": True}
    assert {name: is_replaceable(name if name == "-" else str(tmp_path / name)) for name in outputs} == outputs


def test_a_shared_library_counts_by_its_name_and_symbols(tmp_path):
    work = workspace(tmp_path / "w")

    def relinked(value, name):
        work.run(
            "g++", "-shared", "-fPIC", f"-DVALUE={value}", "b.cpp", f"-Wl,-soname,{name}", "-o", "late/libvalue.so"
        )
        return link(work)

    assert [relinked(1, "one.so"), relinked(2, "one.so"), relinked(2, "two.so")] == ["stock", "cached", "stock"]


def test_another_workspace_finds_it_unless_the_library_names_its_folder(tmp_path):
    hows = []
    for name in ("first", "other"):
        work = workspace(tmp_path / name)
        if hows:
            shutil.copytree(tmp_path / "first/compiled/made", work.folder / "compiled/given")
        archive(work, "late", 1)
        hows.append((link(work), link(work, f"-Wl,-rpath,{work.source}")))
    assert hows == [("stock", "stock"), ("cached", "stock")]


@pytest.mark.parametrize("case", ["thin archive", "map file", "plain"])
def test_what_cannot_be_cached_is_linked_each_time(case, tmp_path):
    work = workspace(tmp_path / "w", plain=case == "plain")
    archive(work, "late", 1, "rcsT" if case == "thin archive" else "rcsD")
    flags = ["-Wl,-Map=a.map"] if case == "map file" else []
    assert [link(work, *flags), link(work, *flags)] == ["stock", "stock"]


def test_a_link_that_fails_says_what_the_linker_says(tmp_path):
    failed = workspace(tmp_path / "w").run(*LINK, code=1)
    assert failed.stdout == "" and failed.stderr.count("cannot find -lvalue") == 1
