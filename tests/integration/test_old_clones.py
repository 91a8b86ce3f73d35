"""Clones as they really are, built and installed with the real tools."""

import subprocess

import pytest

from support.projects import ID, PROJECTS, build_record, copy_project, edit, environment_python
from support.repositories import commit, git, write_files
from support.tool import torchmatrix
from support.user_pythons import new_venv, tiny_wheel

pytestmark = pytest.mark.long

KERNEL = '__global__ void fill(int* out) { *out = 1; }\nextern "C" void launch(int* out) { fill<<<1, 1>>>(out); }\n'
HEAD = "from setuptools import setup\nfrom torch.utils.cpp_extension import BuildExtension, CUDAExtension\n"


def call(name, more=""):
    extension = f"CUDAExtension('{name}.kernel', ['{name}.cu'])"
    commands = "{'build_ext': BuildExtension.with_options(no_python_abi_suffix=True)}"
    return f"setup(name='{name}', ext_modules=[{extension}], cmdclass={commands}, {more})\n"


def package(folder, name, more="", script="setup.py"):
    files = {script: HEAD + call(name, more), f"{name}.cu": KERNEL, f"{name}/__init__.py": ""}
    return {f"{folder}/{file}": text for file, text in files.items()}


@pytest.fixture
def user(tmp_path):
    return new_venv(tmp_path / "venv", environment_python()).see_packages(environment_python())


def install(user, *arguments, **keywords):
    return torchmatrix("install", "--python", user.python, "--arch", "8.6", *arguments, **keywords)


def python(user, *arguments, cwd):
    done = subprocess.run([user.python, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_an_ffi_project_becomes_a_wheel_that_needs_neither_the_clone_nor_this_tool(user, tmp_path):
    clone = copy_project(tmp_path / "clone", "old_ffi")
    assert install(user, "--from", clone, "--json").json["built"]["packages"] == ["ops"]
    (clone / "test_scale.py").rename(tmp_path / "test_scale.py")
    clone.rename(tmp_path / "gone")
    assert "8 passed" in python(user, "-m", "pytest", "test_scale.py", cwd=tmp_path)


def test_an_editable_clone_runs_its_own_scripts_and_keeps_its_files(user, tmp_path):
    commit(clone := copy_project(tmp_path / "a clone é", "old_ffi"))
    install(user, "--from", ".", "--editable", cwd=clone)
    assert git(clone, "status", "--short") == "?? lib/ops/scale/_ext/"
    assert python(user, "train.py", "-x", cwd=clone) == "6.0 [[6.0, 6.0]] inf ['train.py', '-x']\n"
    edit(clone / "options.py", "np.int(3)", "np.float(0.5)")
    assert python(user, clone / "train.py", cwd=tmp_path).startswith("1.0 [[1.0, 1.0]]")
    assert "8 passed" in python(user, "-m", "pytest", "test_scale.py", cwd=clone)
    write_files(tmp_path, {"outside.py": "import numpy\nnumpy.float"})
    assert (
        "has no attribute 'float'" in user.run(f"import sys; sys.path.append({str(tmp_path)!r}); import outside").stderr
    )


def test_every_package_is_installed_but_the_one_that_fails(user, tmp_path):
    files = package("a", "first", "install_requires=['last', 'numpy==1.16.*', 'torch==1.4.0']", "setup_cuda.py")
    files |= package("b", "broken") | {"b/broken.cu": "not CUDA"} | package("c", "last") | package("c", "second")
    files["c/setup.py"] = HEAD + call("last", "packages=['last']") + call("second", "packages=['second']")
    ran = install(user, "--from", write_files(tmp_path / "clone", files), "--json", code=1)
    assert ran.json["modules"] == ["first", "last", "second"]
    assert [each["name"] for each in ran.json["failed"]] == ["broken"] and "broken.cu" in ran.err
    assert {file.parent.name for file in user.site.glob("*/kernel.so")} == {"first", "last", "second"}


def test_a_requirements_file_has_its_extensions_built_and_torch_left_alone(user, tmp_path):
    commit(remote := tmp_path / "remote", package("ops", "fetched") | package("other", "unwanted"))
    write_files(tmp_path, package("near", "local"))
    lines = ["torch==1.7.1", "numpy==1.19.2", tiny_wheel(tmp_path, "plain", "1"), "-e ./near"]
    lines += [f"git+{remote.as_uri()}@main#egg=fetched&subdirectory=ops", "absent; python_version < '3'"]
    (tmp_path / "requirements.txt").write_text("\r\n".join(map(str, lines)), encoding="utf-8-sig")
    ran = install(user, "-r", "requirements.txt", "--json", cwd=tmp_path)
    assert [change["name"] for change in ran.json["changes"]] == ["plain", "local", "fetched"]
    assert "torch stays at 2.6.0" in ran.err and "asks for numpy==1.19.2, and gets" in ran.err
    assert (tmp_path / "near/local/kernel.so").exists() and (user.site / "fetched/kernel.so").exists()


def test_a_setup_script_from_another_age_builds(tmp_path):
    project = copy_project(tmp_path / "project", "old_setup")
    torchmatrix("build", "--test", cwd=project)
    kinds = {each["kind"] for each in build_record(project, "aged", ID)["adjustments"]}
    assert {"develop-only", "own-import", "invalid-version", "dashed-keys", "numpy-aliases", "old-pins"} <= kinds
    assert "imp" not in kinds
    assert build_record(project, "aged", ID)["package_version"] == "0.2+cu124.torch2.6.0.cuda.final"


def test_a_shell_mends_the_python_under_its_folder_and_says_so(user, tmp_path):
    files = {
        "train.py": "import old, imp\nprint(old.X, imp.reload(old).X)",
        "old.py": "import numpy\nX = numpy.float(2)",
    }
    clone = write_files(tmp_path / "clone", files)
    ran = torchmatrix("shell", "--python", user.python, "--arch", "8.6", "--", "python", "train.py", cwd=clone)
    assert ran.out == "2.0 2.0\n" and "adjusted: `np.float`" in ran.err


@pytest.mark.parametrize("program", ["found", "by_hand"])
def test_a_cmake_program_on_libtorch_keeps_torchs_cuda_library(user, tmp_path, program):
    script = f"cmake -S {PROJECTS / 'libtorch_program'} -B . >&2 && cmake --build . -t {program} >&2 && ./{program}"
    ran = torchmatrix("shell", "--python", user.python, "--arch", "8.6", "--", "sh", "-c", script, cwd=tmp_path)
    assert ran.out == "CUDA is linked\n"
