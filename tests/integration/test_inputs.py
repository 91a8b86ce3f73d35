"""A wheel's bytes depend only on what went into it, and a wheel is reused only while that is the same."""

import json
import os
import shutil
import subprocess
import zipfile

from support.projects import ID, append, build_record, edit, wheel_of
from support.repositories import commit, git, write_files
from support.tool import COMMAND, REPOSITORY, torchmatrix

SECOND = ID.replace("py311", "py312")


def statuses(project, *arguments):
    return [result["status"] for result in torchmatrix("build", "--json", *arguments, cwd=project).json["results"]]


def test_the_tools_own_files_redirected_output_and_a_checkpoint_cause_no_build(built):
    edit(built / "matrix.yaml", "combinations:\n", '# A comment.\ncombinations:\n  - {cuda: "12.6", torch: "2.7.1"}\n')
    write_files(built, {"model.pth": "", f"docker/{ID}.Dockerfile": ""})
    os.truncate(built / "model.pth", 2 * 10**9)
    with (built / "build.out").open("w") as output:
        subprocess.run([*COMMAND, "build", ID], cwd=built, stdout=output, stderr=output, check=True)
    assert f"{ID}  saxpy    cached" in (built / "build.out").read_text()
    assert "model.pth (2,000 MB) is left out of the build" in (built / "build.out").read_text()


def test_a_file_that_the_build_does_not_use_leaves_the_bytes_the_evidence_and_the_index_as_they_were(built):
    torchmatrix("publish", "--to", "../site", "--only-passed", cwd=built)
    before = wheel_of(built).read_bytes()
    write_files(built, {".github/workflows/ci.yml": "on: push", "train.py": "", "unused.cu": ""})
    append(built / "tests/test_saxpy.py", "# A comment.\n")
    assert torchmatrix("verify", "--json", cwd=built).json["results"][0]["status"] == "identical"
    torchmatrix("build", cwd=built)
    assert wheel_of(built).read_bytes() == before
    published = torchmatrix("publish", "--to", "../site", "--only-passed", "--json", cwd=built).json
    assert [result["status"] for result in published["results"]] == ["unchanged"]


def test_verify_blames_the_sources_when_a_file_that_is_only_packed_has_changed(built):
    append(built / "saxpy/__init__.py", "# changed\n")
    assert "built from other sources" in torchmatrix("verify", cwd=built, code=2).err


def test_a_wheel_that_serves_every_python_is_compiled_once_and_again_when_a_pin_moves(project):
    edit(project / "matrix.yaml", '"2.6.0"', '"2.6.0", python: [3.11, 3.12]')
    edit(project / "setup.py", '"module.cpp", ', "")
    edit(project / "setup.py", "    cmdclass", '    options={"bdist_wheel": {"py_limited_api": "cp39"}},\n    cmdclass')
    edit(project / "setup.py", '"kernel.cu"]', '"kernel.cu"], py_limited_api=True')
    # So that only the pins can tell the builds apart, and not the lock as one of the sources.
    write_files(project, {".gitignore": "matrix.lock\ndist\n"})
    torchmatrix("lock", cwd=project)
    assert statuses(project) == ["built", "cached"]
    assert wheel_of(project, combination=SECOND).read_bytes() == wheel_of(project).read_bytes()
    assert build_record(project, combination=SECOND)["built_as"] == ID
    assert statuses(project, SECOND) == ["cached"]
    # The pins change in the lock alone, as under `lock --upgrade`.
    lock = json.loads((project / "matrix.lock").read_text())
    for each in lock["sets"].values():
        each["packages"] = {pin: hashes for pin, hashes in each["packages"].items() if not pin.startswith("pygments")}
    (project / "matrix.lock").write_text(json.dumps(lock))
    assert statuses(project) == ["built", "cached"]
    assert not any(pin.startswith("pygments") for pin in build_record(project, combination=SECOND)["pins"]["tools"])


def test_a_version_from_setuptools_scm_reaches_the_wheel_and_verify_keeps_it(project):
    edit(project / "setup.py", 'version="1.0"', 'use_scm_version=True, setup_requires=["setuptools_scm"]')
    commit(project, {".gitignore": "dist"})
    git(project, "tag", "v2.7.4.post1")
    torchmatrix("build", cwd=project)
    assert build_record(project)["package_version"] == "2.7.4.post1+cu124.torch2.6.0"
    commit(project)
    torchmatrix("verify", cwd=project)


def test_a_lock_of_the_first_release_still_builds_under_locked_and_has_make(project):
    shutil.copyfile(REPOSITORY / "tests/stored/1/saxpy.lock", lock := project / "matrix.lock")
    before = lock.read_bytes()
    assert "warning" not in torchmatrix("build", "--locked", cwd=project).err
    record = build_record(project)
    assert record["unlocked"] == []
    assert any(file.startswith("linux-64/make-") for file in record["pins"]["utilities"])
    assert lock.read_bytes() == before
    with zipfile.ZipFile(wheel_of(project)) as wheel:
        provenance = json.loads(wheel.read("saxpy-1.0+cu124.torch2.6.0.dist-info/torchmatrix.json"))
    assert provenance["source"]["sha256"] == record["compiled_sha256"]


def test_the_record_of_a_checkout_has_its_commit_and_variables_and_the_wheel_neither(built):
    before = wheel_of(built).read_bytes()
    append(built / "matrix.yaml", 'build: {env: {FOR: "{torch}", HF_TOKEN: hunter2}}\n')
    first = commit(built, {".gitignore": "dist"})
    assert statuses(built) == ["built"] and wheel_of(built).read_bytes() == before
    assert (build_record(built)["commit"], build_record(built)["env"]) == (
        first,
        {"FOR": "2.6.0", "HF_TOKEN": "<secret>"},
    )
    second = commit(built)
    assert statuses(built) == ["cached"] and build_record(built)["commit"] == second
