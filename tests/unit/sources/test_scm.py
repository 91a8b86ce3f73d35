"""The version is the one that setuptools-scm itself gives in the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

from support.repositories import commit, git, write_files
from torchmatrix.matrix.project import read_project
from torchmatrix.sources.patches import patch_edits
from torchmatrix.sources.source import open_source
from torchmatrix.sources.stage import edited

SETUP = "from setuptools import setup\nsetup(name='ops', use_scm_version={}, setup_requires=['setuptools_scm'])\n"
PYPROJECT = "[build-system]\nrequires = ['setuptools-scm']\n[tool.setuptools_scm]\n"
HATCH = "[build-system]\nrequires = ['hatch-vcs']\n[tool.hatch.version]\nsource = 'vcs'\n"


def scm_of(project, subdirectory="."):
    return open_source(read_project(str(project)), Path()).package(subdirectory).scm


def tagged(folder, tag, files):
    commit(folder, files)
    git(folder, "tag", tag)
    return folder


@pytest.mark.parametrize(("tag", "version"), [("v2.7.4.post1", "2.7.4.post1"), ("v1.0.0-rc1", "1.0.0rc1")])
def test_a_tag_gives_its_version(tmp_path, tag, version):
    tagged(tmp_path, tag, {"pyproject.toml": PYPROJECT})
    assert (scm_of(tmp_path).version, scm_of(tmp_path).warning) == (version, "")


def test_later_commits_and_uncommitted_edits_count_as_for_the_real_tool(tmp_path):
    def real():
        return subprocess.check_output([sys.executable, "-m", "setuptools_scm"], cwd=tmp_path, text=True).strip()

    head = commit(tagged(tmp_path, "v1.2.0", {"pyproject.toml": PYPROJECT}), {"kernel.cu": "one"})
    assert scm_of(tmp_path).version == real() == f"1.2.1.dev1+g{head[:9]}"[: len(real())]
    assert scm_of(f"git+{tmp_path.as_uri()}").version == real()
    write_files(tmp_path, {"kernel.cu": "two"})
    assert scm_of(tmp_path).version == real()
    assert ".d20" in real()


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": PYPROJECT + "version_scheme = 'post-release'\nlocal_scheme = 'no-local-version'\n"},
        {"pyproject.toml": HATCH + "raw-options={version_scheme='post-release', local_scheme = 'no-local-version'}"},
        {"setup.py": SETUP.format("{'version_scheme': 'post-release', 'local_scheme': 'no-local-version'}")},
        {"setup.py": SETUP.format("dict(version_scheme='post-release', local_scheme='no-local-version')")},
    ],
)
def test_the_projects_options_hold_in_a_subdirectory_and_under_a_patch(tmp_path, files):
    project = tagged(tmp_path / "project", "v1.2.0", {f"ops/{name}": text for name, text in files.items()})
    commit(project)
    assert scm_of(project, "ops").version == "1.2.0.post1"
    (patch := tmp_path / "new.patch").write_text("--- /dev/null\n+++ b/new.h\n@@ -0,0 +1 @@\n+new\n")
    assert (
        edited(open_source(read_project("."), project), patch_edits([patch])).package("ops").scm.version
        == "1.2.0.post1"
    )


def test_no_version_file_is_written_into_the_users_tree(tmp_path):
    tagged(tmp_path, "v3.1", {"pyproject.toml": PYPROJECT + "version_file = '_version.py'\n"})
    assert scm_of(tmp_path).version == "3.1"
    assert git(tmp_path, "status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("files", "option"),
    [
        ({"setup.py": SETUP.format("{'local_scheme': lambda version: ''}")}, "local_scheme"),
        ({"pyproject.toml": PYPROJECT + "git_describe_command = 'touch ran'\n"}, "git_describe_command"),
    ],
)
def test_the_projects_own_code_is_not_run_and_that_is_said(tmp_path, files, option):
    found = scm_of(tagged(tmp_path, "v3.1", files))
    assert (found.version, option in found.warning, (tmp_path / "ran").exists()) == ("3.1", True, False)


def test_without_history_the_fallback_is_taken_or_that_is_said(tmp_path):
    write_files(tmp_path, {"a/pyproject.toml": PYPROJECT + "fallback_version = '4.5'", "b/pyproject.toml": PYPROJECT})
    assert (scm_of(tmp_path, "a").version, scm_of(tmp_path, "b").version) == ("4.5", "0.0.0")
    assert "SETUPTOOLS_SCM_PRETEND_VERSION" in scm_of(tmp_path, "b").warning
