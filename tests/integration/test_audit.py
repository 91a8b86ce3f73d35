"""`audit` on a real wheel, damaged in each of the ways that it must notice."""

import dataclasses
import re
import shutil
import subprocess
import sysconfig
import zipfile

import pytest

from support.projects import PROJECTS, edit, wheel_of
from support.tool import torchmatrix
from torchmatrix.wheels.audit import audit_wheel
from torchmatrix.wheels.gate import gate_problems
from torchmatrix.wheels.wheel import unpacked


@pytest.fixture
def wheel(built_once):
    with unpacked(wheel_of(built_once)) as contents:
        yield contents


def problems(file):
    report = torchmatrix("audit", file, "--json", code=1).json
    assert report["ok"] is False
    return "\n".join(report["problems"])


def patchelf(wheel, *arguments):
    program = shutil.which("patchelf", path=sysconfig.get_path("scripts"))
    subprocess.run([program, *arguments, *wheel.root.glob("saxpy/*.so")], check=True)


def retagged(wheel, old, new):
    edit(wheel.dist_info / "WHEEL", old, new)
    return dataclasses.replace(wheel, file_name=wheel.file_name.replace(old, new))


def test_a_good_wheel_is_described(built_once):
    report = torchmatrix("audit", wheel_of(built_once), "--json").json
    assert (report["ok"], report["sass"], report["ptx"], report["problems"]) == (
        True,
        ["sm_61", "sm_86"],
        ["sm_86"],
        [],
    )


def test_symbols_are_read_as_nm_lists_them(wheel):
    (binary,) = wheel.binaries
    argv = ["x86_64-conda-linux-gnu-nm", "--dynamic", "--with-symbol-versions", str(wheel.root / binary.path)]
    lines = torchmatrix("shell", "--", *argv, cwd=PROJECTS / "saxpy").out.splitlines()
    listed = [(kind, *name.partition("@")[::2]) for *_, kind, name in map(str.split, lines)]
    assert binary.undefined == {name: version or None for kind, name, version in listed if kind == "U"}
    assert binary.defined == {name for kind, name, _ in listed if kind not in "Uvw"}
    assert "GLIBC_2.2.5" in binary.undefined.values() and any(kind == "w" for kind, _, _ in listed)


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("+cu124", "+cu118", "but METADATA says saxpy 1.0+cu124.torch2.6.0"),
        ("cp311-cp311", "cp312-cp312", "but WHEEL says cp311-cp311"),
        ("-cp311-cp311", "-1-cp311-cp311", "build tag"),
    ],
)
def test_a_renamed_file(built_once, tmp_path, old, new, problem):
    original = wheel_of(built_once)
    assert problem in problems(shutil.copy(original, tmp_path / original.name.replace(old, new)))


def test_files_that_differ_from_record(built_once, tmp_path):
    original = wheel_of(built_once)
    with zipfile.ZipFile(original) as source, zipfile.ZipFile(tmp_path / original.name, "w") as target:
        for name in source.namelist():
            target.writestr(name.replace("top_level", "other"), source.read(name) + b"#" * name.endswith("__init__.py"))
    found = problems(tmp_path / original.name)
    for problem in ("another SHA-256 or size for saxpy/__init__.py", "does not list", "which is not in the wheel"):
        assert problem in found


def test_a_build_path_a_foreign_library_and_a_bundled_one(wheel, tmp_path):
    patchelf(wheel, "--set-rpath", "/home/builder/lib:$ORIGIN")
    patchelf(wheel, "--add-needed", "libopencv_core.so.4")
    shutil.copy(*wheel.root.glob("saxpy/*.so"), wheel.root / "saxpy/libc10-0123abcd.so")
    found = problems(wheel.pack(tmp_path))
    for problem in ("built it: /home/builder/lib", "needs libopencv_core.so.4", "libc10-0123abcd.so is bundled"):
        assert problem in found


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("manylinux_2_17", "manylinux1", "the tag manylinux1_x86_64 is not true: the wheel needs"),
        ("x86_64", "aarch64", "is for Linux on x86_64"),
        ("cp311-cp311", "py3-none", "uses Python's C API"),
        ("cp311-cp311", "py39-none", "uses Python's C API"),
        ("cp311-cp311", "cp39-abi3", "the tag cp39-abi3 is not true: only cp311 imports saxpy/_C.cpython-311"),
        ("cp311-cp311", "cp312-cp312", "the tag cp312-cp312 is not true: only cp311 imports"),
        ("cp311-cp311", "cp312-none", "the tag cp312-none is not true: only cp311 imports"),
        ("manylinux_2_17", "musllinux_1_2", "the tag musllinux_1_2_x86_64 is not true"),
        ("manylinux_2_17", "macosx_11_0", "is for Linux on x86_64"),
    ],
)
def test_a_tag_that_is_not_true(wheel, tmp_path, old, new, problem):
    assert problem in problems(retagged(wheel, old, new).pack(tmp_path))


def test_a_module_that_is_only_named_abi3_is_found_out_by_what_it_needs(wheel, tmp_path):
    (module,) = wheel.root.glob("saxpy/*.so")
    module.rename(module.with_name("_C.abi3.so"))
    found = problems(retagged(wheel, "cp311-cp311", "cp311-abi3").pack(tmp_path))
    assert re.search(r"_C.abi3.so needs more than that Python's stable ABI: libtorch_python", found)


def test_code_that_differs_from_the_plan_fails_the_gate(wheel):
    audit = audit_wheel(wheel)

    def gate(*targets):
        return list(gate_problems(audit, {entry.sha256: targets for entry in audit.binaries[0].entries}))

    assert gate("sm_61", "sm_86", "compute_86") == []
    assert "holds sm_61 sm_86 and PTX sm_86, where sm_61 sm_86 and no PTX was planned" in gate("sm_61", "sm_86")[0]
    assert "where sm_61 sm_86 sm_90 and PTX sm_86 was planned" in gate("sm_61", "sm_86", "sm_90", "compute_86")[0]


def test_a_binary_from_a_newer_system_fails_the_gate(wheel):
    library = next(wheel.root.glob("saxpy/*.so"))
    assert b"GLIBC_2.2.5\0" in library.read_bytes()
    library.write_bytes(library.read_bytes().replace(b"GLIBC_2.2.5\0", b"GLIBC_2.34\0\0"))
    problem = next(gate_problems(audit_wheel(wheel), {}))
    assert re.search(r"needs GLIBC_2.34 \(\w+\), which is above manylinux_2_28", problem)


def test_what_is_no_whole_wheel_is_bad_input(built_once, wheel, tmp_path):
    cut = tmp_path / "cut-1.0-py3-none-any.whl"
    cut.write_bytes(wheel_of(built_once).read_bytes()[:2000])
    assert "not a whole zip file" in torchmatrix("audit", cut, code=2).err
    library = next(wheel.root.glob("saxpy/*.so"))
    library.write_bytes(library.read_bytes()[:5000])
    assert "is damaged" in torchmatrix("audit", wheel.pack(tmp_path), code=2).err
    assert "Name a .whl file" in torchmatrix("audit", PROJECTS, code=2).err
