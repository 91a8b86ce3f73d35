"""The loop of a kernel's author: other archs and variables, symbols, an editor, a failure, and one test."""

import json
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from support.programs import from_conda_forge
from support.projects import ID, append, build_record, copy_project, edit
from support.tool import torchmatrix

pytestmark = pytest.mark.xdist_group("development")

NEEDS_A_MACRO = '#ifndef FROM_ENV\n#error "FROM_ENV is missing"\n#endif\n'


@pytest.fixture(scope="module")
def debugged(tmp_path_factory):
    project = copy_project(tmp_path_factory.mktemp("a project"))
    append(project / "kernel.cu", NEEDS_A_MACRO)
    edit(
        project / "setup.py",
        '"kernel.cu"]',
        '"kernel.cu"], define_macros=[(os.environ["MACRO"], "1")], extra_link_args=["-s"]',
    )
    edit(project / "setup.py", "from setuptools", "import os\nfrom setuptools")
    torchmatrix("build", "--debug", "--arch", "A100", "--env", "MACRO=FROM_ENV", cwd=project)
    return project, project / "dist/debug" / ID / "saxpy"


def test_a_development_build_has_its_own_archs_and_is_not_published(debugged, tmp_path):
    project, folder = debugged
    assert json.loads((folder / "build.json").read_text())["sass"] == ["sm_80"]
    assert [path.name for path in (project / "dist").iterdir()] == ["debug"]
    torchmatrix("publish", "--to", tmp_path / "site", cwd=project, code=2)
    assert not list(tmp_path.rglob("*.whl"))


def test_a_debug_build_leads_from_an_address_to_its_line(debugged, tmp_path):
    with zipfile.ZipFile(next(debugged[1].glob("*.whl"))) as wheel:
        binary = wheel.extract(next(name for name in wheel.namelist() if name.endswith(".so")), tmp_path)
    with open(binary, "rb") as file:
        (symbol,) = ELFFile(file).get_section_by_name(".symtab").get_symbol_by_name("_Z12launch_saxpyfPKfPfi")
    script = f"x86_64-conda-linux-gnu-addr2line -e {binary} {symbol['st_value']:x}; cuobjdump -ptx {binary}"
    place, ptx = torchmatrix("shell", "--", "sh", "-ec", script, cwd=debugged[0]).out.split("\n", 1)
    file, line = place.rsplit(":", 1)
    assert "int launch_saxpy" in Path(file).read_text().splitlines()[int(line) - 1]
    assert f'"{debugged[0]}/kernel.cu"' in ptx


def test_a_debug_build_of_a_second_checkout_names_its_own_folder(debugged, tmp_path):
    project = shutil.copytree(debugged[0], tmp_path / "second", ignore=shutil.ignore_patterns("dist"))
    torchmatrix("build", "--debug", "--arch", "A100", "--env", "MACRO=FROM_ENV", cwd=project)
    with zipfile.ZipFile(next(project.glob("dist/debug/*/*/*.whl"))) as wheel:
        binary = wheel.read(next(name for name in wheel.namelist() if name.endswith(".so")))
    assert bytes(project) in binary
    assert bytes(debugged[0]) not in binary


def test_compile_commands_name_only_what_outlasts_the_build(debugged):
    project, folder = debugged
    entries = json.loads((folder / "compile_commands.json").read_text())
    assert [entry["file"] for entry in entries] == [str(project / "kernel.cu"), str(project / "module.cpp")]
    words = entries[0]["arguments"]
    assert {"-xcuda", "--cuda-gpu-arch=sm_80", "-DFROM_ENV=1"} <= set(words)
    paths = [Path(word[word.index("/") :]) for word in words if word.startswith(("-I", "--sysroot", "--cuda-path"))]
    for header in ("torch/extension.h", "Python.h", "cuda_runtime.h", "usr/include/stdio.h"):
        assert any((path / header).exists() for path in paths), header


@pytest.mark.long
@pytest.mark.parametrize("name", ["kernel.cu", "module.cpp"])
def test_clangd_reads_the_sources_without_an_error(debugged, name):
    project, folder = debugged
    clangd = from_conda_forge("clang-tools=22", "clang=22") / "bin/clangd"
    argv = [clangd, f"--compile-commands-dir={folder}", f"--check={project / name}", "--check-locations=false"]
    checked = subprocess.run(argv, capture_output=True, text=True)
    assert "Compile command from CDB" in checked.stderr
    assert "All checks completed, 0 errors" in checked.stderr, checked.stderr


def test_a_failed_build_gives_its_error_early_and_then_a_shell_where_it_can_be_mended(project):
    edit(project / "kernel.cu", "a * x[i]", "a * z[i]")
    edit(project / "kernel.cu", "namespace {", "#include <c10/macros/Macros.h>\nnamespace {")
    typed = "sed -i 's/z\\[i\\]/x[i]/' kernel.cu && rebuild > /dev/null 2>&1 && ls ../wheel\n"
    ran = torchmatrix("build", "--arch", "sm_86", "--shell-on-failure", cwd=project, stdin=typed, code=1)
    assert 'kernel.cu(5): error: identifier "z" is undefined (being confirmed' in ran.err
    assert "saxpy-1.0-cp311" in ran.out
    assert "z[i]" in (project / "kernel.cu").read_text()
    folder = project / "dist/dev" / ID / "saxpy"
    assert sorted(path.name for path in folder.iterdir()) == ["build.failed.log", "compile_commands.json"]


def test_words_after_two_dashes_reach_the_tests_as_they_are_and_leave_no_evidence(built):
    evidence = built / "dist" / ID / "saxpy/evidence.json"
    before = evidence.read_bytes()
    append(built / "tests/test_saxpy.py", "\ndef test_broken():\n    assert 1 == 2\n\ndef test_mine():\n    assert 1\n")
    (result,) = torchmatrix("test", "--json", "--", "-k", "mine and not broken", cwd=built).json["results"]
    assert (result["status"], result["counts"]["passed"]) == ("passed", 1)
    assert evidence.read_bytes() == before


def test_selectors_may_still_follow_two_dashes(built):
    (result,) = torchmatrix("build", "--json", "--", "cu124", cwd=built).json["results"]
    assert (result["id"], result["status"]) == (build_record(built)["id"], "cached")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["build", "--arch", "sm_120"], "nvcc 12.4 does not compile it"),
        (["build", "--env", "NAME"], "NAME=VALUE"),
        (["build", "--env", "A B=1"], "--env"),
        (["build", "--", "-k", "mine"], "Add --test"),
        (["test", "--bundle", "tests.pyz", "--", "-k", "mine"], "Leave out the words"),
    ],
)
def test_a_mistake_in_the_options_is_named(project, arguments, said):
    assert said in torchmatrix(*arguments, cwd=project, code=2).err


def test_the_compilers_of_a_shell_keep_their_paths_and_work_after_it(project, tmp_path):
    first, second = (torchmatrix("shell", "--", "sh", "-c", "echo $CUDACXX", cwd=project).out for _ in range(2))
    assert first == second
    subprocess.run([first.strip(), "-c", project / "kernel.cu", "-o", tmp_path / "kernel.o"], check=True)
    assert b"launch_saxpy" in (tmp_path / "kernel.o").read_bytes()
