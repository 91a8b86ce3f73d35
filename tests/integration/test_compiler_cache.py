import os
import shutil
import time
from uuid import uuid4

import pytest

from support.compilers import Workspace
from support.projects import ID, append, build_record, edit
from support.tool import torchmatrix
from torchmatrix.inside.shared.building import Mending
from torchmatrix.pipeline.building.compiler_cache import REMOTE, PackageCache

PRINT = '#include <cstdio>\n#include "value.h"\nint main() { std::printf("%d", VALUE); }\n'
KERNEL = (
    "namespace { __global__ void fill(int* out) { *out = 1; } struct Start { Start() { fill<<<1, 1>>>(0); } } start; }"
)


def test_whatever_a_compile_reads_is_part_of_its_key(tmp_path):
    work = Workspace(tmp_path / "w", {"main.cpp": PRINT, "late/value.h": "#define VALUE 1 + EXTRA"})

    def result(*flags):
        return work.compile("main.cpp", "-Iearly", "-Ilate", *flags), *work.printed()

    assert result("-DEXTRA=0") == ("stock", "1")
    assert result("-DEXTRA=0") == ("cached", "1")
    assert result("-DEXTRA=1") == ("stock", "2")
    assert result("-DEXTRA=1", "-O2") == ("stock", "2")
    before = os.stat(work.source / "late/value.h")
    work.write("late/value.h", "#define VALUE 3 + EXTRA")
    os.utime(work.source / "late/value.h", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert result("-DEXTRA=0") == ("stock", "3")
    work.write("early/value.h", "#if __has_include(<option.h>)\n#define VALUE 5\n#else\n#define VALUE 4\n#endif")
    assert result("-DEXTRA=0") == ("stock", "4")
    work.write("late/option.h", "")
    assert result("-DEXTRA=0") == ("stock", "5")


@pytest.mark.parametrize(
    ("header", "changed"),
    [
        ('#include "a.h"\n#include "b.h"', "own/b.h"),
        ('#if __has_include("../c.h")\n#include "../c.h"\n#endif', "c.h"),
        ("#define HAS __has_include\n#if HAS(<c.h>)\n#include <c.h>\n#endif", "own/c.h"),
    ],
    ids=["the twin of a header", "a folder further up", "asked for through a macro"],
)
def test_a_header_that_was_looked_for_but_not_read_is_part_of_the_key(header, changed, tmp_path):
    files = {"main.cpp": PRINT, "own/a.h": "#pragma once\n", "own/b.h": "#pragma once\n"}
    work = Workspace(tmp_path / "w", files | {"own/value.h": header + "\n#ifndef VALUE\n#define VALUE 1\n#endif"})
    for twin in "ab":
        os.utime(work.source / f"own/{twin}.h", (0, 0))
    work.compile("main.cpp", "-Iown")
    work.write(changed, "#define VALUE 2")
    assert (work.compile("main.cpp", "-Iown"), work.printed()) == ("stock", ["2"])


def test_what_nvcc_adds_to_its_own_steps_is_part_of_the_key(tmp_path):
    work = Workspace(tmp_path / "w", {"k.cu": "#include <value.h>\n" + KERNEL, "c/value.h": ""})
    assert [work.compile("k.cu", "-Ia,b,c") for _ in "12"] == ["stock", "cached"]
    work.variables["PTXAS_FLAGS"] = "-O0"
    assert work.compile("k.cu", "-Ia,b,c") == "stock"
    work.write("b/value.h", "#error this one comes first")
    work.compile("k.cu", "-Ia,b,c", code=1)


def test_a_hit_writes_the_dependency_file_too(tmp_path):
    work = Workspace(tmp_path / "w", {"main.cpp": PRINT, "my headers/value.h": "#define VALUE 1"})
    for how in ("stock", "cached"):
        assert work.compile("main.cpp", "-Imy headers", "-MMD", "-MF", "out.d") == how
        rule = (work.source / "out.d").read_text()
        assert rule.startswith("out.o: \\\n main.cpp") and "my\\ headers/value.h" in rule
        (work.source / "out.d").unlink()


def test_headers_keep_the_names_that_they_have_in_every_engine(tmp_path):
    work = Workspace(tmp_path / "w", {"k.cu": "#include <cuda/std/utility>\n" + KERNEL})
    # gcc takes the real path only where it is the shorter one.
    work.compile("k.cu", f"-I{work.variables['CUDA_HOME']}{'/.' * 60}/include", "-MD", "-MF", "out.d")
    headers = (work.source / "out.d").read_text()
    # That is where the links in this engine's CUDA_HOME lead.
    assert "/cuda/std/utility" in headers and "/targets/" not in headers


def test_a_damaged_entry_is_a_miss(tmp_path):
    work = Workspace(tmp_path / "w", {"main.cpp": PRINT, "value.h": "#define VALUE 1"})
    work.compile("main.cpp")
    for entry in (work.folder / "compiled/made").iterdir():
        entry.write_bytes(entry.read_bytes()[:-1])
    assert (work.compile("main.cpp"), work.printed(), work.compile("main.cpp")) == ("stock", ["1"], "cached")


def test_plain_neither_reads_nor_writes_the_cache(tmp_path):
    files = {"main.cpp": PRINT, "value.h": "#define VALUE 1"}
    first = Workspace(tmp_path / "first", files)
    first.compile("main.cpp")
    plain = Workspace(tmp_path / "plain", files, plain=True).inherit(first)
    assert plain.compile("main.cpp") == "stock" and not (plain.folder / "compiled/made").exists()


def test_other_include_paths_and_macros_as_of_another_torch_compile_no_kernel_again(tmp_path):
    first = Workspace(tmp_path / "first", {"k.cu": KERNEL})
    first.compile("k.cu", "-I/torch-2.5/include", "-DTORCH_EXTENSION_NAME=a", '-DPYBIND11_BUILD_ABI="1"')
    second = Workspace(tmp_path / "second", {"k.cu": KERNEL}).inherit(first)
    assert second.compile("k.cu", "-I/torch-2.6/include", "-DTORCH_EXTENSION_NAME=a") == "cached"


@pytest.fixture
def pythons(tmp_path):
    """The flags for the headers of two."""
    for version, fields in (("311", "long a;"), ("312", "long a, b;")):
        (tmp_path / version).mkdir()
        (tmp_path / version / "patchlevel.h").touch()
        (tmp_path / version / "Python.h").write_text(f'#include "patchlevel.h"\nstruct PyObject {{ {fields} }};\n')
    return f"-I{tmp_path}/311", f"-I{tmp_path}/312"


def test_another_python_compiles_the_hosts_part_alone(pythons, tmp_path):
    source = "#include <Python.h>\n#include <ATen/library.h>\n"
    source += '__global__ void fill() {}\nextern "C" int PyInit_m() { return sizeof(PyObject); }'
    first = Workspace(tmp_path / "first", {"k.cu": source})
    assert first.compile("k.cu", pythons[0]) == "pruned"
    second = Workspace(tmp_path / "second", {"k.cu": source}).inherit(first)
    assert second.compile("k.cu", pythons[1]) == "kernels cached"
    assert second.object_file.read_bytes() != first.object_file.read_bytes()


@pytest.mark.parametrize("source", ["a.cpp", "a.cu"])
def test_another_python_compiles_nothing_of_a_file_that_only_includes_its_headers(source, pythons, tmp_path):
    library = "struct PyObject; namespace at { struct Slot { PyObject* object; }; }"
    files = {source: "#include <Python.h>\n#include <ATen/library.h>\nat::Slot slot;"}
    first = Workspace(tmp_path / "first", files, library=library)
    assert first.compile(source, pythons[0]) == "pruned"
    second = Workspace(tmp_path / "second", files, library=library).inherit(first)
    assert second.compile(source, pythons[1]) == "cached"


def test_another_python_does_not_even_preprocess_a_file_that_reads_none_of_its_headers(pythons, tmp_path):
    def compile_in(work, python, folder):
        """As ninja does: with whole paths, in a folder that is named after the Python."""
        top, work.source = work.folder / "source", work.folder / "source" / folder
        work.source.mkdir(exist_ok=True)
        return work.compile(f"{top}/main.cpp", python, f"-I{top}/late")

    files = {"main.cpp": PRINT.replace('"value.h"', "<value.h>"), "late/value.h": "#define VALUE 1"}
    first = Workspace(tmp_path / "first", files)
    compile_in(first, pythons[0], "cpython-311")
    second = Workspace(tmp_path / "second", files).inherit(first)
    assert compile_in(second, pythons[1], "cpython-312") == "cached"
    # A run of the preprocessor would have stored its list of headers.
    assert {entry.suffix for entry in (second.folder / "compiled/made").iterdir()} == {".used"}
    (tmp_path / "312/value.h").write_text("#define VALUE 2")
    assert (compile_in(second, pythons[1], "cpython-312"), second.printed()) == ("stock", ["2"])


def test_a_pythons_folder_in_a_macro_is_part_of_the_key(pythons, tmp_path):
    work = Workspace(tmp_path / "w", {"main.cpp": "#include <cstdio>\nint main() { std::puts(FOLDER); }"})
    for flag in pythons:
        work.compile("main.cpp", flag, f'-DFOLDER="{flag[2:]}"')
        assert work.printed() == [flag[2:]]


def test_a_library_header_that_changes_but_keeps_its_size_and_time_is_noticed(tmp_path):
    files = {"main.cpp": PRINT, "value.h": "#include <ATen/library.h>"}
    for value in "12":
        work = Workspace(tmp_path / value, files, library=f"#define VALUE {value}")
        os.utime(tmp_path / "site-packages/torch/include/ATen/library.h", (0, 0))
        if value == "2":
            shutil.copytree(tmp_path / "1/compiled/made", work.folder / "compiled/given")
        work.compile("main.cpp")
        assert work.printed() == [value]


def test_a_library_header_that_changes_while_a_shell_is_open_is_noticed(tmp_path):
    files = {"main.cpp": PRINT, "value.h": "#include <ATen/library.h>"}
    work = Workspace(tmp_path / "w", files, library="#define VALUE 1")
    header = tmp_path / "site-packages/torch/include/ATen/library.h"
    os.utime(header, (0, 0))
    # A workspace remembers only headers that have lain still for two seconds.
    time.sleep(2.1)
    assert [work.compile("main.cpp") for _ in "12"] == ["pruned", "cached"]
    assert any((work.folder / "toolchain/read/made").glob("*.used"))
    header.write_text(header.read_text().replace("VALUE 1", "VALUE 2"))
    os.utime(header, (0, 0))
    assert (work.compile("main.cpp"), work.printed()) == ("pruned", ["2"])


@pytest.mark.parametrize("plain", [False, True])
def test_a_file_with_no_external_symbol_comes_out_the_same_in_any_folder(plain, tmp_path):
    libraries = set()
    for name in ("one", "another-folder"):
        work = Workspace(tmp_path / name, {"k.cu": KERNEL}, plain=plain)
        work.compile(str(work.source / "k.cu"), "-Xcompiler=-fPIC", "-g")
        work.run("g++", "-shared", "out.o", "-o", "k.so")
        libraries.add((work.source / "k.so").read_bytes())
    assert len(libraries) == 1


def test_one_source_compiled_twice_with_other_macros_links_into_one_library(tmp_path):
    work = Workspace(tmp_path / "w", {"k.cu": KERNEL + "\nvoid NAME() {}"})
    for name in ("first", "second"):
        work.compile("k.cu", "-Xcompiler=-fPIC", f"-DNAME={name}")
        work.object_file.rename(work.source / f"{name}.o")
    work.run("g++", "-shared", "first.o", "second.o", "-o", "k.so")


def test_a_compiler_killed_for_memory_runs_again_alone(tmp_path):
    work = Workspace(tmp_path / "w", {"main.cpp": PRINT, "value.h": "#define VALUE 1"}, jobs=4)
    # gcc runs each of its programs through this. The first dies as under the kernel's out-of-memory killer.
    work.write("once", '#!/bin/sh\nif mkdir killed 2>/dev/null; then kill -9 $$; fi\nexec "$@"\n')
    (work.source / "once").chmod(0o755)
    work.compile("main.cpp", "-wrapper", "./once")
    assert (work.messages, work.printed()) == ("", ["1"])
    assert [each.note for each in work.records(Mending)] == [
        "a compiler ran out of memory; it runs again alone, then 2 at a time"
    ]


@pytest.fixture
def cache(project):
    """saxpy under a name of its own, so that it starts with an empty cache."""
    name = f"saxpy-{uuid4().hex}"
    edit(project / "setup.py", 'name="saxpy"', f'name="{name}"')
    yield PackageCache("12.4", name)
    shutil.rmtree(PackageCache("12.4", name).folder)


@pytest.mark.long
def test_a_build_shares_what_it_compiled_through_remote_storage_even_if_it_fails(project, cache, tmp_path):
    def hows():
        return {
            file["file"]: file["how"]
            for file in build_record(project, cache.package, ID)["files"]
            if "." in file["file"][-4:-1]
        }

    remote = {REMOTE: tmp_path / "remote"}
    setup = (project / "setup.py").read_text()
    append(project / "setup.py", "raise SystemExit('broken after compiling')\n")
    torchmatrix("build", cwd=project, env=remote, code=1)
    (project / "setup.py").write_text(setup)
    shutil.rmtree(cache.folder)

    torchmatrix("build", cwd=project, env=remote)
    assert (hows()["kernel.cu"], hows()["module.cpp"]) == ("cached", "cached")
    cached = build_record(project, cache.package)["sha256"]

    shutil.rmtree(cache.folder)
    shutil.rmtree(project / "dist")
    ran = torchmatrix("build", cwd=project, env={REMOTE: "ftp://name:secret@nowhere.invalid/cache"})
    assert f"cannot read {REMOTE}" in ran.err and "secret" not in ran.err
    assert (hows()["kernel.cu"], hows()["module.cpp"]) == ("stock", "pruned")
    assert build_record(project, cache.package)["sha256"] == cached


def test_a_change_to_python_alone_compiles_and_links_nothing(project, cache):
    torchmatrix("build", cwd=project)
    append(project / "setup.py", "# changed\n")
    torchmatrix("build", cwd=project)
    assert {file["how"] for file in build_record(project, cache.package)["files"]} == {"cached"}


@pytest.mark.parametrize(("plain", "own", "tuned"), [(False, "", True), (True, "", False), (False, "a=1", False)])
def test_compilers_get_huge_pages_unless_the_build_is_plain_or_tunes_glibc_itself(tmp_path, plain, own, tuned):
    work = Workspace(tmp_path / "w", {"a.cpp": ""}, plain=plain)
    work.variables["GLIBC_TUNABLES"] = own
    shown = work.run("g++", "-E", "a.cpp", "-wrapper", "sh,-c,echo $GLIBC_TUNABLES").stdout
    assert ("hugetlb" in shown) == tuned and own in shown


def test_a_later_shell_finds_what_an_earlier_one_compiled(project):
    (project / "a.cpp").write_text(f"int f{uuid4().hex}() {{ return 1; }}")
    script = 'g++ -c a.cpp && cat "${CC%/bin/gcc}"/ledger/*.CompilerCall'
    assert [torchmatrix("shell", "--", "sh", "-c", script, cwd=project).json["how"] for _ in "12"] == [
        "stock",
        "cached",
    ]
