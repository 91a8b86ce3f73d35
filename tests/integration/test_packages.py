"""Each way in which a project describes its build."""

from pathlib import Path

import pytest

from support.projects import build_record, copy_project, edit, environment_python
from support.repositories import commit, write_files
from support.tool import torchmatrix


def statuses(project):
    ran = torchmatrix("test", "--json", cwd=project)
    return {result["package"]: result["status"] for result in ran.json["results"]}


def test_one_package_may_need_another_to_build_and_to_run(tmp_path):
    project = copy_project(tmp_path, "siblings")
    torchmatrix("build", cwd=project)
    assert statuses(project) == {"siblings-ops": "passed", "siblings-core": "passed"}


def test_cmake_finds_torch_and_its_commands_are_mended(tmp_path):
    project = copy_project(tmp_path, "cmade")
    torchmatrix("build", cwd=project)
    record = build_record(project, "cmade")
    assert (record["sass"], record["ptx"]) == (["sm_61", "sm_86"], ["sm_86"])
    assert "march" in [item["kind"] for item in record["adjustments"]]
    assert statuses(project) == {"cmade": "passed"}


@pytest.mark.long
def test_cython_with_its_own_call_of_nvcc(tmp_path):
    project = copy_project(tmp_path, "cython_nms")
    torchmatrix("build", cwd=project)
    assert build_record(project, "nms")["sass"] == ["sm_86"]
    assert statuses(project) == {"nms": "passed"}


def test_the_matrix_that_init_writes_builds_and_tests_as_it_stands(project):
    (project / "matrix.yaml").unlink()
    edit(project / "module.cpp", "TORCH_CHECK", "AT_CHECK")
    torchmatrix("init", project, "--python", environment_python())
    assert torchmatrix("build", "--test", "--json", cwd=project).json["results"][0]["status"] == "built"
    assert build_record(project)["sass"] == ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90"]
    assert "1 passed" in next(project.glob("dist/*/*/test.log")).read_text()


@pytest.mark.long
def test_git_urls_and_patches_work_where_git_is_not_installed(tmp_path):
    revision = commit(copy_project(tmp_path / "origin"))
    patch = "--- a/setup.py\n+++ b/setup.py\n@@ -8,3 +8,3 @@\n"
    patch += '     version="1.0",\n-    packages=["saxpy"],\n+    packages=["saxpy"], setup_requires=["six"],\n'
    patch += '     ext_modules=[CUDAExtension("saxpy._C", ["module.cpp", "kernel.cu"])],\n'
    matrix = (tmp_path / "origin/matrix.yaml").read_text()
    matrix += f"project: git+{(tmp_path / 'origin').as_uri()}@{revision}\nbuild: {{patches: six.patch}}\n"
    user = write_files(tmp_path / "user", {"matrix.yaml": matrix, "six.patch": patch})
    (tmp_path / "bin").mkdir()
    for program in Path("/usr/bin").iterdir():
        if not program.name.startswith("git"):
            (tmp_path / "bin" / program.name).symlink_to(program)
    torchmatrix("dockerfiles", cwd=user, env={"PATH": tmp_path / "bin"})
    assert "six" in next(user.glob("docker/*")).read_text()
