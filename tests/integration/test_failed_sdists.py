"""A dependency that has no wheel and does not build. uv is real, and the index is on the loopback."""

import hashlib
import sys
import tarfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from support.repositories import write_files
from support.serving import serving
from support.user_pythons import new_venv, tiny_wheel
from torchmatrix.errors import BadInput, MachineLacks
from torchmatrix.interpreter.apply import install_exactly
from torchmatrix.interpreter.installed import read_installed
from torchmatrix.interpreter.probe import probe_interpreter
from torchmatrix.interpreter.resolution import resolve_changes
from torchmatrix.packages.pypi import make_venv, resolve_pypi
from torchmatrix.packages.recipe import PypiRequest

BACKEND = """
def build_wheel(*arguments, **options):
    print("compiling\\n" * {lines})
    raise SystemExit("pg_config is missing")
"""


def request(name):
    return PypiRequest((name,), "3.11", "manylinux_2_28")


def resolving_for_a_matrix(folder, name):
    resolve_pypi(request(name), {}, {})


def making_an_environment(folder, name):
    sha256 = hashlib.sha256(next(folder.glob(f"simple/{name}/*")).read_bytes()).hexdigest()
    make_venv(folder / "venv", Path(sys.executable), {f"{name}==1.0": sha256}, request("torch"), print)


def resolving_for_an_install(folder, name):
    python = new_venv(folder / "venv", sys.executable).python
    resolve_changes(python, read_installed(probe_interpreter(python)), [Requirement(name)], ())


def installing(folder, name):
    install_exactly(probe_interpreter(new_venv(folder / "venv", sys.executable).python), [f"{name}==1.0"])


STEPS = [resolving_for_a_matrix, making_an_environment, resolving_for_an_install, installing]


@pytest.fixture
def sdist(tmp_path, monkeypatch):
    def add(name, *requires, lines=1):
        system = f"[build-system]\nrequires = {list(requires)}\nbuild-backend = 'backend'\nbackend-path = ['.']\n"
        tree = write_files(tmp_path / name, {"pyproject.toml": system, "backend.py": BACKEND.format(lines=lines)})
        (tmp_path / "simple" / name).mkdir()
        with tarfile.open(file := tmp_path / f"simple/{name}/{name}-1.0.tar.gz", "w:gz") as archive:
            archive.add(tree, f"{name}-1.0")
        return file

    (tmp_path / "simple").mkdir()
    with serving(tmp_path / "simple") as server:
        monkeypatch.setenv("UV_DEFAULT_INDEX", server.url)
        monkeypatch.setenv("TORCHMATRIX_CACHE", str(tmp_path / "cache"))
        yield add


@pytest.mark.parametrize("lines", [1, 200])
@pytest.mark.parametrize("step", STEPS)
def test_the_package_and_its_own_complaint_are_named_however_much_it_prints(sdist, tmp_path, step, lines):
    sdist("broken", lines=lines)
    with pytest.raises(MachineLacks, match=r"(?s)broken==1.0 failed to build from source.*pg_config") as raised:
        step(tmp_path, "broken")
    assert "has a wheel" in raised.value.fix and "network" not in raised.value.fix


@pytest.mark.parametrize(
    ("step", "kind"), [(resolving_for_a_matrix, BadInput), (resolving_for_an_install, MachineLacks)]
)
def test_the_one_at_fault_is_named_when_another_needs_it(sdist, tmp_path, step, kind):
    sdist("broken")
    sdist("builder", "broken")
    tiny_wheel(tmp_path / "simple", "top", "1.0", "builder")
    with pytest.raises(kind, match=r"top.*: broken==1.0 failed to build from source"):
        step(tmp_path, "top")


@pytest.mark.parametrize(("step", "kind"), list(zip(STEPS, [BadInput] * 2 + [MachineLacks] * 2, strict=True)))
def test_a_build_requirement_that_no_index_has_is_a_failed_build(sdist, tmp_path, step, kind):
    sdist("broken", "absent")
    with pytest.raises(kind, match=r"(?s)broken==1.0 failed to build from source.*absent"):
        step(tmp_path, "broken")


@pytest.mark.parametrize("step", [resolving_for_a_matrix, resolving_for_an_install, installing])
def test_an_sdist_that_cannot_be_downloaded_is_still_put_down_to_the_network(sdist, tmp_path, step):
    file = sdist("gone")
    file.unlink()
    file.with_name("index.html").write_text(f'<a href="{file.name}">{file.name}</a>')
    with pytest.raises(MachineLacks, match=r"(?s)404.*Check the network"):
        step(tmp_path, "gone")
