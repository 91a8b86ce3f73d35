"""CUDA 11 with no container and no root. NVIDIA's server is a stand-in on loopback."""

import json
import os
import subprocess

import pytest

from support.cuda_mirror import real_mirror, write_mirror
from support.debian_cuda import debian_toolkit, kept_folder
from support.programs import from_conda_forge
from support.projects import build_record, edit
from support.serving import serving
from support.tool import REPOSITORY, torchmatrix
from torchmatrix.engines.local import toolchain_parts
from torchmatrix.errors import CheckFailed, MachineLacks
from torchmatrix.host.network import conda_channel, host_variables
from torchmatrix.packages.pinning import remembered_pins
from torchmatrix.packages.recipe import toolchain_requests
from torchmatrix.packages.redist import redist_toolkit

REQUESTS = toolchain_requests("11.8", 11)
NVCC = "cuda_nvcc-linux-x86_64-11.8.89-archive.tar.xz"


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """With a few small files in place of the toolkit."""
    for name in ("bin/nvcc", "include/cublas_v2.h", "include/cuda_runtime.h", "lib/libcudart.so.11.0"):
        (file := tmp_path / "toolkit" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(name)
    (tmp_path / "toolkit/bin/nvcc").chmod(0o755)
    (tmp_path / "toolkit/lib/libcudart.so").symlink_to("libcudart.so.11.0")
    with serving(write_mirror(tmp_path / "mirror", tmp_path / "toolkit")) as server:
        monkeypatch.setenv("TORCHMATRIX_CUDA_REDIST", server.url)
        monkeypatch.setenv("TORCHMATRIX_CACHE", str(tmp_path / "cache"))
        server.folder = tmp_path / "mirror"
        yield server


def test_the_archives_are_laid_over_each_other_and_the_large_libraries_only_when_needed(mirror):
    pins = remembered_pins(REQUESTS["cuda"], {})
    toolkit = redist_toolkit(pins, print, libraries=False)
    assert os.access(toolkit / "bin/nvcc", os.X_OK)
    assert (toolkit / "lib/libcudart.so").read_text() == "lib/libcudart.so.11.0"
    assert not [path for path in mirror.requests if "libcublas" in path]
    assert (redist_toolkit(pins, print, libraries=True) / "include/cublas_v2.h").exists()
    assert len(mirror.requests) == len(set(mirror.requests))


def test_an_archive_with_another_hash_is_refused_and_not_kept(mirror):
    pins, archive = remembered_pins(REQUESTS["cuda"], {}), mirror.folder / "cuda_nvcc/linux-x86_64" / NVCC
    whole = archive.read_bytes()
    archive.write_bytes(whole + b"\0")
    with pytest.raises(CheckFailed, match=f"{NVCC} does not have its pinned hash"):
        redist_toolkit(pins, print, libraries=False)
    archive.write_bytes(whole)
    assert (redist_toolkit(pins, print, libraries=False) / "bin/nvcc").exists()


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ("<html>Sign in</html>", "is not NVIDIA's manifest"),
        ('{"cuda_nvcc": {"linux-x86_64": {"relative_path": "../../x", "sha256": ""}}}', "is not NVIDIA's manifest"),
        ('{"release_date": "2022-10-03"}', "lists no cuda_nvcc"),
    ],
)
def test_a_mirror_that_serves_something_else_is_named(mirror, manifest, cause):
    (mirror.folder / "redistrib_11.8.0.json").write_text(manifest)
    with pytest.raises(MachineLacks, match=f"(?s){cause}.*TORCHMATRIX_CUDA_REDIST"):
        remembered_pins(REQUESTS["cuda"], {})


def test_one_mirrors_hashes_are_not_remembered_for_another(mirror, monkeypatch):
    assert NVCC in remembered_pins(REQUESTS["cuda"], {})
    monkeypatch.setenv("TORCHMATRIX_CUDA_REDIST", "none")
    with pytest.raises(MachineLacks, match="TORCHMATRIX_CUDA_REDIST is `none`"):
        remembered_pins(REQUESTS["cuda"], {})


def test_the_lock_pins_the_archives_by_name_and_hash(mirror, project):
    edit(project / "matrix.yaml", '"12.4"', '"11.8"')
    torchmatrix("lock", cwd=project, env={"TORCHMATRIX_CACHE": None})
    text = (project / "matrix.lock").read_text()
    lock, manifest = json.loads(text), json.loads((mirror.folder / "redistrib_11.8.0.json").read_text())
    pins = lock["sets"][lock["combinations"]["cu118-torch2.6.0-py311"]["cuda"]]["packages"]
    assert pins[NVCC] == manifest["cuda_nvcc"]["linux-x86_64"]["sha256"]
    assert "127.0.0.1" not in text


def test_an_installed_toolkit_comes_first(tmp_path, monkeypatch):
    assert "cuda" in toolchain_parts(REQUESTS, "11.8")
    for name, text in {"bin/nvcc": "#!/bin/sh\necho release 11.8,\n", "include/cuda_runtime.h": ""}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    assert "cuda" not in toolchain_parts(REQUESTS, "11.8")


@pytest.mark.long
def test_the_local_engine_builds_with_nvcc_from_the_archives(project):
    edit(project / "matrix.yaml", '"12.4"', '"11.7"')
    edit(project / "matrix.yaml", '"2.6.0"', '"2.0.1"')
    # No nvcc 11.7 can be had here, so 11.8's manifest stands in for that release's.
    mirror = project.parent / "mirror"
    subprocess.run(["cp", "-as", real_mirror(), mirror], check=True)
    (mirror / "redistrib_11.8.0.json").rename(mirror / "redistrib_11.7.1.json")
    with serving(mirror) as server:
        ran = torchmatrix("build", "--test", "--json", cwd=project, env={"TORCHMATRIX_CUDA_REDIST": server.url})
    assert ran.json["tests"][0]["status"] == "passed"
    assert build_record(project, combination="cu117-torch2.0.1-py310")["nvcc"] == "11.8.89"
    assert not [path for path in server.requests if "libcublas" in path]


def conda_torch(folder, cuda, *specs):
    """A user's conda environment, with conda-forge's own build of torch."""
    create = [from_conda_forge("micromamba") / "bin/micromamba", "create", "--quiet", "--yes", "--no-rc"]
    create += ["-r", kept_folder() / "micromamba", "-p", folder, "-c", conda_channel(), *specs, "pytest"]
    subprocess.run(create, env={**host_variables(), "CONDA_OVERRIDE_CUDA": cuda}, check=True)
    return folder / "bin/python"


@pytest.mark.long
@pytest.mark.parametrize(
    ("cuda", "specs"),
    [("11.8", ["pytorch=2.5.1=cuda118*"]), ("11.2", ["pytorch=1.11.0=cuda112*", "numpy<2"])],
    ids=["11.8 from the archives", "11.2 installed"],
)
def test_the_extension_installs_beside_condas_torch(tmp_path, cuda, specs):
    python = conda_torch(tmp_path / "conda", cuda, *specs)
    install = ["install", "--from", REPOSITORY, "--subdirectory", "pkg/ops", "--arch", "sm_86", "--python", python]
    with serving(real_mirror()) as server:
        home = debian_toolkit(cuda) if cuda == "11.2" else None
        torchmatrix(*install, env={"TORCHMATRIX_CUDA_REDIST": server.url, "CUDA_HOME": home})
    assert bool(server.requests) == (cuda == "11.8")
    tests = [python, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", "--confcutdir=.", "-c", os.devnull, "."]
    subprocess.run(tests, cwd=REPOSITORY / "tests/ops", check=True)
