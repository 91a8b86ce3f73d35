"""What old build scripts get wrong is mended, said and recorded, and each mending can be turned off."""

import re
import shutil
import zipfile

import pytest

from support.projects import ID, append, build_record, copy_project, edit, environment_python, wheel_of
from support.repositories import commit, git, write_files
from support.tool import torchmatrix

PATCH = """--- a/ops café/oldtools/__init__.py
+++ b/ops café/oldtools/__init__.py
@@ -1 +1,2 @@
 NAME = "legacy_cuda"
+print("patched: yes")
"""


def test_a_research_repository_with_every_fault_builds_from_its_url(tmp_path):
    """One build, since each costs seconds: git with a submodule, a patch, a placeholder and all the mendings."""
    origin = copy_project(tmp_path / "the répository", "legacy")
    commit(shutil.move(origin / "common", tmp_path / "common"))
    commit(origin)
    git(origin, "submodule", "add", "../common", "common")
    revision = commit(origin)
    git(origin, "tag", "v0.3")
    user = write_files(tmp_path / "my wörk", {"fix.patch": PATCH, "matrix.yaml": (origin / "matrix.yaml").read_text()})
    append(user / "matrix.yaml", f'project: "git+{origin.as_uri()}@v0.3"\n')
    append(user / "matrix.yaml", 'build: {patches: fix.patch, env: {LEGACY_ARCHS: "{archs.numbers:,}"}}\n')

    ran = torchmatrix("build", cwd=user)

    record = build_record(user, "legacy-cuda")
    assert record["package_version"] == "0.0.0+cu124.torch2.6.0"
    assert (record["sass"], record["ptx"]) == (["sm_61", "sm_86"], ["sm_86"])
    assert (record["source"]["revision"], list(record["source"]["patches"])) == (revision, ["fix.patch"])
    assert "legacy_cuda.cpython-311-x86_64-linux-gnu.so" in zipfile.ZipFile(wheel_of(user, "legacy-cuda")).namelist()
    files = {item["kind"]: item["files"] for item in record["adjustments"]}
    assert files.keys() == {
        *("std", "archs", "march", "system_include", "cuda_path", "relative_include", "gpu", "capability", "git")
    }
    assert (files["archs"], files["march"]) == (["common/kernel.cu"], ["ops café/module.cpp"])
    assert all(item["note"] in ran.err for item in record["adjustments"])
    assert f"warning: {ID}: adjusted: the project asked for the GPU's capability, and was told 6.1" in ran.err
    log = (user / "dist" / ID / "legacy-cuda/build.log").read_text().splitlines()
    said = {"capability: (6, 1)", "nvidia-smi: 6.1", f"revision: v0.3 {revision[:7]}", "archs: 61,86", "patched: yes"}
    assert said <= set(log)


@pytest.mark.parametrize(
    ("switch", "symptom"),
    [
        ("gpu", "this needs a GPU"),
        pytest.param("cuda_path", "this needs /usr/local/cuda-9.0", marks=pytest.mark.long),
        pytest.param("std", "C++17", marks=pytest.mark.long),
        pytest.param("archs", "compute_35", marks=pytest.mark.long),
        pytest.param("march", "would not run on every processor", marks=pytest.mark.long),
        pytest.param("system_include", "/usr/include/stdlib.h", marks=pytest.mark.long),
        pytest.param("relative_include", "fill.h: No such file", marks=pytest.mark.long),
    ],
)
def test_that_repository_fails_with_one_mending_off(tmp_path, switch, symptom):
    project = copy_project(tmp_path, "legacy")
    edit(project / "ops café/setup.py", 'print("revision:"', '# print("revision:"')
    append(project / "matrix.yaml", f"build: {{mend: {{{switch}: false}}}}\n")
    torchmatrix("build", cwd=project, code=1)
    assert symptom in next(project.glob("dist/*/*/build.failed.log")).read_text()


CHECKS = {
    "std": "g++ -std=c++14 -Itorch/include -c standard.cpp",
    "archs": "nvcc -arch=sm_35 -c first.cu",
    "march": "g++ -march=native -c processor.cpp",
    "system_include": "! g++ -isystem /usr/include -Wp,-v -c empty.cpp 2>&1 | grep -x ' /usr/include'",
    "cuda_path": "g++ -I/usr/local/cuda-9.0/include -c toolkit.cpp",
}
SOURCES = {
    "standard.cpp": "#include <guard.h>\n",
    "torch/include/guard.h": "#if __cplusplus < 201703L\n#error\n#endif\n",
    "processor.cpp": "#ifdef __SSE4_2__\n#error\n#endif\n",
    "empty.cpp": "",
    "toolkit.cpp": "#include <cuda.h>\n",
}


@pytest.mark.parametrize("off", [(), ("std", "march", "cuda_path"), ("archs", "system_include")])
def test_each_switch_turns_off_its_own_mending_and_no_other(tmp_path, off):
    project = write_files(copy_project(tmp_path, "handmade"), SOURCES)
    append(project / "matrix.yaml", f"build: {{mend: {dict.fromkeys(off, False)}}}\n")
    script = "".join(f"if {check} >&2; then echo {name}; fi\n" for name, check in CHECKS.items())
    ran = torchmatrix("shell", "--", "sh", "-c", script, cwd=project)
    assert set(ran.out.split()) == CHECKS.keys() - set(off)


def test_an_emptied_arch_list_is_filled_again(project):
    edit(project / "setup.py", "setup(\n", 'import os\nos.environ["TORCH_CUDA_ARCH_LIST"] = ""\nsetup(\n')
    assert "emptied TORCH_CUDA_ARCH_LIST" in torchmatrix("build", cwd=project).err
    assert build_record(project)["sass"] == ["sm_61", "sm_86"]


def test_a_script_with_its_authors_archs_compilers_and_options_builds(project):
    own = (
        "import os, sys\n"
        'os.environ.update(TORCH_CUDA_ARCH_LIST="3.0;3.5+PTX;7.0", CC="gcc-5", CXX="/usr/bin/g++")\n'
        'sys.argv.remove("--cuda_ext")\n'
    )
    edit(project / "setup.py", "setup(\n", own + "setup(\n")
    append(project / "matrix.yaml", "build: {setup_args: [--cuda_ext, --for-another-package]}\n")
    said = torchmatrix("build", cwd=project).err
    assert "the hard-coded sm_30 sm_35 compute_35 sm_70 became" in said
    assert "CXX=/usr/bin/g++ became this combination's g++" in said
    assert build_record(project)["sass"] == ["sm_61", "sm_86"]
    edit(project / "matrix.yaml", "build: {", "build: {mend: {compiler: false}, ")
    torchmatrix("build", cwd=project, code=1)
    assert "gcc-5" in next(project.glob("dist/*/*/build.failed.log")).read_text()


@pytest.mark.parametrize("own_python", [False, True])
def test_code_that_compiles_itself_gets_the_toolchain_and_the_mending(tmp_path, own_python):
    project = copy_project(tmp_path / "jit", "jit")
    around = ["--python", environment_python(), "--arch", "sm_86"] if own_python else []
    variables = {"TORCH_EXTENSIONS_DIR": tmp_path / "extensions", "CUDA_HOME": "/nowhere"}
    ran = torchmatrix("shell", *around, "--", "python", "run.py", cwd=project, env=variables)
    assert ran.out.split() == ["860"]
    assert "-std=c++14 became -std=c++17" in ran.err
    assert re.search("the hard-coded sm_35 .*became sm_86 compute_86", ran.err)
