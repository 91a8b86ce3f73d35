import re
import shlex
import shutil
import subprocess
import sysconfig

import pytest

from support.projects import ID, append, copy_project
from support.tool import REPOSITORY, torchmatrix
from torchmatrix.matrix.matrix import read_matrix

UNUSUAL = """\
combinations:
  - {cuda: 11.8, torch: 2.6.0, python: 3.12}
  - {cuda: 10.2, torch: 1.12.1}
build: {apt: [libsparsehash-dev], requires: [six>=1]}
"""


@pytest.fixture(scope="module")
def unusual(tmp_path_factory):
    project = copy_project(tmp_path_factory.mktemp("unusual"))
    (project / "matrix.yaml").write_text(UNUSUAL)
    torchmatrix("dockerfiles", cwd=project)
    return project / "docker"


def test_the_committed_dockerfiles_are_current_and_start_from_the_official_images():
    torchmatrix("dockerfiles", "--check", cwd=REPOSITORY)
    for each in read_matrix(REPOSITORY / "matrix.yaml").combinations:
        text = (REPOSITORY / f"docker/{each.id}.Dockerfile").read_text()
        base = rf"ARG BASE_IMAGE=docker.io/pytorch/pytorch:{each.torch}-cuda{each.cuda}-cudnn\d-devel(@\S+)?\nFROM "
        assert re.search(base, text)
        assert "apt-get" not in text
        assert text.count("--require-hashes") == text.count("pip install") == 2


def test_every_form_of_the_template_is_clean_under_hadolint(unusual):
    hadolint = shutil.which("hadolint", path=sysconfig.get_path("scripts"))
    linted = subprocess.run(
        [hadolint, *REPOSITORY.glob("docker/*"), *unusual.iterdir()], capture_output=True, text=True
    )
    assert (linted.returncode, linted.stdout) == (0, "")


def test_a_requirement_stays_one_word_of_text(tmp_path):
    append(
        copy_project(tmp_path) / "matrix.yaml", """build: {requires: "six>=1; platform_release != '$(echo x)`id`'"}"""
    )
    torchmatrix("dockerfiles", cwd=tmp_path)
    text = (tmp_path / f"docker/{ID}.Dockerfile").read_text()
    (line,) = [line for line in text.splitlines() if "six>=1" in line]
    words = subprocess.check_output(
        ["sh", "-c", "printf '%s\\n' " + line.partition("install ")[2].rstrip("\\")], text=True
    )
    assert 'six>=1; platform_release != "$(echo x)`id`"' in words.splitlines()


def test_another_python_is_added_with_the_same_torch_build(unusual):
    text = (unusual / "cu118-torch2.6.0-py312.Dockerfile").read_text()
    assert shlex.quote("python=3.12") in text
    assert '"${TORCHMATRIX_TORCH_INDEX:-https://download.pytorch.org/whl}/cu118" torch==2.6.0+cu118' in text


def test_check_fails_on_a_stale_folder_and_writing_spares_the_users_own_files(tmp_path):
    project = copy_project(tmp_path)
    assert ID in torchmatrix("dockerfiles", "--check", cwd=project, code=1).err
    torchmatrix("dockerfiles", cwd=project)
    generated, own = project / f"docker/{ID}.Dockerfile", project / "docker/own.Dockerfile"
    own.write_text("FROM scratch\n")
    shutil.copy(generated, project / "docker/gone.Dockerfile")
    append(generated, "RUN true\n")
    assert "gone.Dockerfile" in torchmatrix("dockerfiles", "--check", cwd=project, code=1).err
    torchmatrix("dockerfiles", cwd=project)
    assert sorted(project.glob("docker/*")) == [generated, own]
    generated.write_bytes(generated.read_bytes().replace(b"\n", b"\r\n"))
    torchmatrix("dockerfiles", "--check", cwd=project)
    generated.write_text("FROM mine\n")
    torchmatrix("dockerfiles", cwd=project, code=2)
    assert generated.read_text() == "FROM mine\n"
