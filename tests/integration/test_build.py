"""`build` with the local engine: real compilers, and a real torch."""

import json
import subprocess
import zipfile
from email.parser import HeaderParser

import pytest

from support.projects import append, build_record, copy_project, edit, environment_python, wheel_of
from support.tool import torchmatrix

NAME = "saxpy-1.0+cu124.torch2.6.0"


def statuses(project, *arguments, **keywords):
    return [
        result["status"]
        for result in torchmatrix("build", "--json", *arguments, cwd=project, **keywords).json["results"]
    ]


def test_the_wheel_is_labelled_alike_everywhere_and_requires_exactly_its_torch(built_once):
    wheel = wheel_of(built_once)
    assert wheel.name == f"{NAME}-cp311-cp311-manylinux_2_17_x86_64.whl"
    with zipfile.ZipFile(wheel) as archive:
        metadata = HeaderParser().parsestr(archive.read(f"{NAME}.dist-info/METADATA").decode())
    assert (metadata["Version"], metadata.get_all("Requires-Dist")) == ("1.0+cu124.torch2.6.0", ["torch==2.6.0"])


def test_cuobjdump_finds_the_planned_code_and_the_record_agrees(built_once, tmp_path):
    with zipfile.ZipFile(wheel_of(built_once)) as archive:
        library = archive.extract("saxpy/_C.cpython-311-x86_64-linux-gnu.so", tmp_path)
    listed = torchmatrix("shell", "--", "cuobjdump", "--list-elf", "--list-ptx", library, cwd=built_once).out
    assert sorted(".".join(line.split(".")[-2:]) for line in listed.splitlines()) == [
        "sm_61.cubin",
        "sm_86.cubin",
        "sm_86.ptx",
    ]
    record = build_record(built_once)
    assert (record["sass"], record["ptx"], record["engine"]) == (["sm_61", "sm_86"], ["sm_86"], "local")
    assert {"kernel.cu", "module.cpp"} <= {item["file"] for item in record["files"] if item["seconds"] > 0}
    assert {"environment", "compile", "label", "audit"} == record["stages"].keys()
    assert record["unlocked"] and record["pins"].keys() == set(record["unlocked"])


def test_the_module_finds_torchs_libraries_without_torch_being_imported(built_once, tmp_path):
    with zipfile.ZipFile(wheel_of(built_once)) as archive:
        archive.extractall(tmp_path)
    site = next(environment_python().parents[1].glob("lib/*/site-packages"))
    for name in ("torch", "nvidia"):
        (tmp_path / name).symlink_to(site / name)
    listed = subprocess.check_output(["ldd", *tmp_path.glob("saxpy/*.so")], text=True)
    assert "libc10.so" in listed
    assert "not found" not in listed


def test_the_users_tree_is_not_written_to(built_once, tmp_path):
    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*") if "dist" not in path.relative_to(folder).parts}

    assert files(built_once) == files(copy_project(tmp_path))


def test_nothing_is_built_again_until_an_input_or_the_wheel_changes(built):
    wheel = wheel_of(built)
    before = wheel.read_bytes()
    assert statuses(built) == ["cached"]
    wheel.write_bytes(before[:-1])
    assert statuses(built) == ["built"]
    assert wheel.read_bytes() == before
    append(built / "matrix.yaml", "build: {number: 2}\n")
    edit(built / "setup.py", 'version="1.0"', 'version="1.0+own", install_requires=["torch>=1.9", "numpy"]')
    assert statuses(built) == ["built"]
    assert [path.name for path in wheel.parent.glob("*.whl")] == [f"{NAME}.own-2-cp311-cp311-manylinux_2_17_x86_64.whl"]


def test_a_failed_compile_shows_the_first_real_error_and_leaves_the_earlier_wheel_whole(built):
    before = {path: path.read_bytes() for path in wheel_of(built).parent.iterdir()}
    append(built / "kernel.cu", '#warning "a decoy"\n__global__ void broken() { undeclared_name = 1; }\n')
    ran = torchmatrix("build", cwd=built, code=1)
    assert 'the build failed: kernel.cu(13): error: identifier "undeclared_name" is undefined' in ran.err
    log = built / ran.err.rpartition("The whole log is in ")[2].strip()
    assert "a decoy" in log.read_text()
    assert "a decoy" not in ran.err
    assert {path: path.read_bytes() for path in before} == before


def test_the_hosts_settings_never_reach_a_build_and_the_matrixs_text_stays_text(tmp_path):
    project = copy_project(tmp_path / "caf\u00e9 & co")
    (project / "setup.py").write_text(
        "import json, os\nprint('seen', json.dumps(dict(os.environ)))\nraise SystemExit(1)\n"
    )
    append(project / "matrix.yaml", """build: {env: {TEXT: '$(echo no) "a" {b}', ARCHS: "{archs.numbers:,}"}}\n""")
    names = [
        "CUDA_HOME",
        "CC",
        "CXX",
        "CPATH",
        "LD_LIBRARY_PATH",
        "TORCH_CUDA_ARCH_LIST",
        "CFLAGS",
        "NVCC_PREPEND_FLAGS",
    ]
    ran = torchmatrix("build", "--json", cwd=project, env=dict.fromkeys([*names, "MY_TOKEN"], "/poison"), code=1)
    log = (project / ran.json["results"][0]["log"]).read_text()
    seen = json.loads(next(line for line in log.splitlines() if line.startswith("seen "))[5:])
    assert "/poison" not in log
    assert (seen["TEXT"], seen["ARCHS"], seen["TORCH_CUDA_ARCH_LIST"]) == ('$(echo no) "a" {b}', "61,86", "6.1;8.6+PTX")


def test_a_failed_combination_does_not_stop_the_others(project):
    edit(project / "matrix.yaml", "combinations:\n", "combinations:\n  - {cuda: 10.2, torch: 1.9.0}\n")
    assert statuses(project, code=3) == ["failed", "built"]


def test_new_parts_of_the_cxx_library_neither_raise_the_tag_nor_break_at_run_time(project):
    """gcc 11 takes these from GLIBCXX_3.4.26 to 3.4.29 and CXXABI_1.3.13, and the empty string is shared state."""
    append(
        project / "module.cpp",
        """
        #include <sstream>
        #include <vector>
        extern "C" int exercise(long size) {
          std::string empty, text = "abc";
          empty.reserve(); text.clear(); text.reserve();
          std::ostringstream stream;
          stream << 1.5 << text << empty;
          std::exception_ptr thrown;
          try { std::vector<long> huge(size); } catch (const std::exception&) { thrown = std::current_exception(); }
          try { TORCH_CHECK(text.empty(), empty); c10::Error error(empty); std::rethrow_exception(thrown); }
          catch (const std::length_error&) { return stream.str() == "1.5"; }
          return 0;
        }
        """,
    )
    (project / "tests/test_cxx.py").write_text(
        "import ctypes\nfrom saxpy import _C\n"
        "def test_it():\n    assert ctypes.CDLL(_C.__file__).exercise(ctypes.c_long(-1)) == 1\n"
    )
    ran = torchmatrix("build", "--test", "--json", cwd=project)
    assert ran.json["tests"][0]["counts"]["passed"] >= 2
    assert build_record(project)["glibc"] in ("2.17", "2.24")


@pytest.mark.parametrize(
    ("file", "old", "new", "problem"),
    [
        ("setup.py", '[CUDAExtension("saxpy._C", ["module.cpp", "kernel.cu"])]', "[]", "holds no GPU code"),
        ("module.cpp", "  try {", "  try { c10::gone(1);", "torch 2.6.0+cu124 does not have: c10::gone(int)"),
        (
            "module.cpp",
            "PyMODINIT_FUNC",
            "static int boom = (abort(), 0);\nPyMODINIT_FUNC",
            "does not load after torch",
        ),
    ],
    ids=["no GPU code", "a symbol that torch lacks", "a crash on loading"],
)
def test_the_audit_gates_the_build(project, file, old, new, problem):
    edit(project / "module.cpp", "int launch_saxpy", "namespace c10 { void gone(int); }\nint launch_saxpy")
    edit(project / file, old, new)
    assert problem in torchmatrix("build", cwd=project, code=1).err
    assert not list(project.glob("dist/**/*.whl"))
