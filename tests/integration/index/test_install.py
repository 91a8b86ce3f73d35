"""From an index on loopback into environments with real torches: by pip, by uv and by `install`."""

import base64
import json
import os
import subprocess
import textwrap
from pathlib import Path

import pytest
from uv import find_uv_bin

from support.dists import add_wheel, snapshot
from support.indexes import index_of
from support.projects import copy_project, wheel_of
from support.serving import serving
from support.tool import torchmatrix
from support.user_pythons import UserPython, new_venv, tiny_wheel
from torchmatrix.files.toml import read_toml
from torchmatrix.host import network
from torchmatrix.host.cache import cache_folder, scratch_folder

VERSIONS = {"2.6.0": "1.0+cu124.torch2.6.0", "2.11.0": "1.0+cu130.torch2.11.0"}


@pytest.fixture(scope="module")
def users(pythons):
    """Two venvs, each with its own torch and pip."""
    with scratch_folder() as folder:
        made = {torch: new_venv(folder / torch, python).link_packages(python) for torch, python in pythons.items()}
        for user in made.values():
            (user.root / "bin/pip").write_text(f'#!/bin/sh\nexec {user.python} -m pip "$@"\n')
            (user.root / "bin/pip").chmod(0o755)
        yield made


@pytest.fixture
def user(pythons, tmp_path):
    """A venv with no pip of its own, that sees torch 2.6.0 in another environment."""
    return new_venv(tmp_path / "venv", pythons["2.6.0"]).see_packages(pythons["2.6.0"])


def paste(command, user, cwd=None):
    path = os.pathsep.join([str(user.root / "bin"), os.path.dirname(find_uv_bin()), os.environ["PATH"]])
    variables = {"PATH": path, "VIRTUAL_ENV": str(user.root), "UV_CACHE_DIR": str(cache_folder("downloads/pypi"))}
    variables |= {"PIP_NO_CACHE_DIR": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1", "UV_PYTHON_DOWNLOADS": "never"}
    variables = network.host_variables() | variables
    return subprocess.run(command, shell=True, env=variables, cwd=cwd or user.root, capture_output=True, text=True)


def only_saxpy_changed(before, user):
    return {path for path, _ in before.items() ^ user.files().items() if not path.startswith("saxpy")} == set()


@pytest.mark.parametrize("torch", VERSIONS)
def test_pip_uv_and_install_each_take_the_right_wheel_and_leave_torch_alone(two_torches, page, users, torch):
    user, record = users[torch], f"saxpy-{VERSIONS[torch]}.dist-info"
    before = user.files()
    page.open(two_torches.index)
    page.choose(torch=torch)
    for tool in ("pip", "uv", "torchmatrix"):
        two_torches.requests.clear()
        if tool == "torchmatrix":
            ran = torchmatrix(*page.text(tool).split()[1:], env={"VIRTUAL_ENV": user.root})
            assert ran.out == f"installed saxpy {VERSIONS[torch]}\n`import saxpy` works in {user.python}\n"
            assert not (user.site / record / "direct_url.json").exists()
        else:
            done = paste(page.text(tool), user)
            assert done.returncode == 0, done.stderr
            assert any(path.endswith(".whl.metadata") for path in two_torches.requests)
        assert [path.name for path in user.site.glob("saxpy-*")] == [record]
        assert only_saxpy_changed(before, user)
        assert paste("uv pip uninstall saxpy", user).returncode == 0


@pytest.mark.parametrize("torch", VERSIONS)
def test_from_the_top_of_an_index_pip_and_uv_take_the_build_for_the_torch_that_is_there(page, users, tmp_path, torch):
    """The wheels are stand-ins that serve every Python, so that only torch can decide."""
    builds = {"2.5.1": "11.8", "2.6.0": "12.4", "2.11.0": "13.0", "2.15.0": "13.2"}
    index_of(tmp_path / "whl", *({"torch": each, "cuda": cuda} for each, cuda in builds.items()))
    user = users[torch]
    before = user.files()
    with serving(tmp_path) as server:
        page.open(f"{server.url}/whl/")
        for command in (page.text("anyTorch"), f"uv {page.text('anyTorch').replace('index.html', '')}"):
            done = paste(command, user)
            assert done.returncode == 0, done.stderr
            assert [path.name for path in user.site.glob("ext-*")] == [f"ext-{VERSIONS[torch]}.dist-info"]
            assert paste("uv pip uninstall ext", user).returncode == 0
    assert user.files() == before


def test_install_passes_over_a_yanked_version_unless_it_is_pinned(built_once, user, tmp_path):
    for version in ("1.0", "1.1"):
        add_wheel(tmp_path / "dist", built_once, version)
        torchmatrix("publish", "--to", "site", cwd=tmp_path)
    torchmatrix("yank", "saxpy==1.1", "--to", "site", "--reason", "it leaks", cwd=tmp_path)
    flags = ["--index", tmp_path / "site", "--python", user.python, "--dry-run"]
    for wanted, version in {"saxpy": "1.0", "saxpy==1.1": "1.1"}.items():
        ran = torchmatrix("install", wanted, *flags)
        assert ran.out == f"would install saxpy {version}+cu124.torch2.6.0\n" and "is yanked: it leaks" in ran.err
    assert "it is yanked: it leaks" in torchmatrix("install", "saxpy>1.0", *flags, code=3).err


@pytest.mark.parametrize("tool", ["pip", "uv"])
def test_a_command_for_another_torch_fails_rather_than_replace_torch(built_once, page, users, tmp_path, tool):
    add_wheel(tmp_path / "dist", built_once, tag="cp312-cp312")
    torchmatrix("publish", "--to", "site", cwd=tmp_path)
    before = users["2.11.0"].files()
    with serving(tmp_path / "site") as server:
        page.open(server.url)
        done = paste(page.text(tool), users["2.11.0"])
    assert done.returncode and "torch==2.6.0" in done.stdout + done.stderr
    assert users["2.11.0"].files() == before


def test_the_pyproject_snippet_locks_that_wheel_and_that_torch(two_torches, page, user, tmp_path):
    page.open(two_torches.index)
    page.choose(torch="2.6.0")
    (tmp_path / "pyproject.toml").write_text(page.text("pyproject"))
    done = paste(f"uv lock --python {user.python}", user, tmp_path)
    assert done.returncode == 0, done.stderr
    locked = {package["name"]: package["version"] for package in read_toml(tmp_path / "uv.lock")["package"]}
    assert (locked["saxpy"], locked["torch"]) == (VERSIONS["2.6.0"], "2.6.0")


def test_if_none_fits_nothing_changes_and_each_miss_has_its_reasons(built_once, users, tmp_path):
    torchmatrix("publish", "--to", tmp_path, cwd=built_once)
    user = users["2.11.0"]
    before = user.files()
    ran = torchmatrix("install", "saxpy", "--index", tmp_path, "--python", user.root, "--json", code=3)
    (miss,) = ran.json["rejected"]
    assert miss["wheel"] == wheel_of(built_once).name
    assert miss["reasons"][0] == "it is for torch 2.6.0, and this is 2.11.0" and miss["reasons"][0] in ran.err
    assert f"Build one: torchmatrix install --from PATH/TO/saxpy --python {user.python}" in ran.err
    assert user.files() == before


def test_a_wheel_that_the_manifest_misdescribes_is_caught_before_it_is_installed(built_once, users, tmp_path):
    add_wheel(tmp_path / "dist", built_once, tag="cp312-cp312")
    torchmatrix("publish", "--to", "site", cwd=tmp_path)
    manifest = json.loads((file := tmp_path / "site/manifest.json").read_text())
    manifest["wheels"][0] |= {"torch": "2.11.0", "cuda": "13.0", "cxx11_abi": True, "ptx": ["sm_61"]}
    file.write_text(json.dumps(manifest))
    ran = torchmatrix("install", "saxpy", "--index", file, "--python", users["2.11.0"].python, code=3)
    assert "c10::detail::torchCheckFail" in ran.err and not list(users["2.11.0"].site.glob("saxpy*"))


def test_dependencies_come_too_a_login_stays_hidden_and_a_failed_import_is_told(built_once, user, tmp_path):
    tiny_wheel(tmp_path / "site/simple", "companion", "2.0", "torch")
    code = {"saxpy/__init__.py": "import companion\nfrom saxpy import _C\n"}
    add_wheel(tmp_path / "dist", built_once, fields=["Requires-Dist: companion>=2"], files=code)
    torchmatrix("publish", "--to", "site/private", cwd=tmp_path)
    with serving(tmp_path / "site", f"Basic {base64.b64encode(b'me:hunter2').decode()}") as server:
        login = server.url.replace("://", "://me:hunter2@")
        command = ["install", "saxpy", "--index", f"{login}/private", "--python", user.python]
        without = torchmatrix(*command, "--no-deps", code=1)
        ran = torchmatrix(*command, "--json", env={"UV_DEFAULT_INDEX": f"{login}/simple"})
    assert "`import saxpy` fails: ModuleNotFoundError: No module named 'companion'" in without.err
    assert ran.json["changes"][1:] == [{"name": "companion", "old": None, "new": "2.0"}]
    assert ran.json["modules"] == ["saxpy"] and "hunter2" not in without.err + ran.err + ran.out


def test_a_dry_run_changes_nothing(two_torches, user):
    before = user.files()
    ran = torchmatrix("install", "SaXpy==1.0", "--index", two_torches.index, "--python", user.python, "--dry-run")
    assert ran.out == "would install saxpy 1.0+cu124.torch2.6.0\n" and user.files() == before


def test_from_a_project_into_a_venv_with_neither_pip_nor_setuptools(pythons, project, beside_cache):
    tools = ("pip*", "setuptools*", "wheel*", "_distutils_hack", "distutils-*", "pkg_resources", "packaging*")
    user = new_venv(beside_cache / "venv", pythons["2.6.0"]).link_packages(pythons["2.6.0"], without=tools)
    (project / "pyproject.toml").write_text('[build-system]\nrequires = ["setuptools", "torch==1.0", "six"]\n')
    (project / "setup.py").write_text(
        f"import os, six\nassert os.environ['ASKED'] == 'a=b'\n{(project / 'setup.py').read_text()}"
    )
    before, sources = user.files(), snapshot(project)
    ran = torchmatrix(
        "install", "--from", ".", "--python", user.root, "--arch", "8.6", "--env", "ASKED=a=b", "--json", cwd=project
    )
    assert ran.json["built"] == {
        "id": "cu124-torch2.6.0-py311",
        "archs": ["sm_86"],
        "packages": ["saxpy"],
        "findings": [],
    }
    assert ran.json["modules"] == ["saxpy"] and "Python finds ./saxpy first" in ran.err
    assert only_saxpy_changed(before, user) and snapshot(project) == sources
    assert list(user.site.glob("saxpy/_C.*.so"))

    code = "import os, sys, setuptools; print(sys.executable, os.environ['TORCH_CUDA_ARCH_LIST'])"
    shell = torchmatrix("shell", "--python", user.python, "--arch", "8.6", "--", "python", "-c", code)
    assert shell.out.split() == [str(user.python), "8.6+PTX"] and only_saxpy_changed(before, user)


@pytest.mark.long
def test_from_a_project_into_a_conda_environment(pythons, project, beside_cache):
    """conda-forge's Python in a prefix of its own. Its torch is PyPI's, which saves a download of gigabytes."""
    base = Path(os.path.realpath(pythons["2.11.0"])).parents[1]
    subprocess.run(["cp", "-a", base, beside_cache / "conda"], check=True)
    user = UserPython(beside_cache / "conda").link_packages(pythons["2.11.0"])
    assert (user.root / "conda-meta").is_dir()
    before = user.files()
    ran = torchmatrix(
        "install", "--from", project, "--arch", "9.0", env={"VIRTUAL_ENV": None, "CONDA_PREFIX": user.root}
    )
    assert f"`import saxpy` works in {user.python}" in ran.out and only_saxpy_changed(before, user)


@pytest.mark.parametrize(
    ("flags", "given"),
    [([], "1 ['--cuda_ext']"), (["--env", "OPS_WITH_CUDA=0", "--setup-arg=--fast"], "0 ['--fast']")],
)
def test_the_switches_that_a_script_reads_are_set_unless_they_are_named(user, project, flags, given):
    (project / "setup.py").write_text(
        "import os, sys\n"
        "is_on = '--cuda_ext' in sys.argv\n"
        "options = [word for word in sys.argv if word in ('--cuda_ext', '--fast')]\n"
        "raise RuntimeError(f\"given {os.getenv('OPS_WITH_CUDA')} {options}\")\n"
    )
    ran = torchmatrix("install", "--from", project, "--python", user.python, "--arch", "8.6", *flags, code=1)
    assert f"given {given}" in ran.err and ("seems to need" in ran.err) == (not flags)


def test_a_matrixs_build_keys_are_options(user, project):
    script = """
        import os, six, subprocess
        gcc = subprocess.check_output([os.environ["CXX"], "-dumpversion"], text=True).partition(".")[0]
        raise RuntimeError(f"six {six.__version__}, gcc {gcc}, FORCE_CUDA {os.environ.get('FORCE_CUDA')}")
    """
    (project / "setup.py").write_text(textwrap.dedent(script))
    install = ["install", "--from", project, "--python", user.python, "--arch", "8.6"]
    ran = torchmatrix(*install, "--requires", "six==1.15.0", "--gcc", "12", "--no-mend", "gpu", code=1)
    assert "six 1.15.0, gcc 12, FORCE_CUDA None" in ran.err
    assert "--gcc: CUDA 12.4 with torch 2.6.0 does not take gcc 15" in torchmatrix(*install, "--gcc", "15", code=2).err
    assert "Did you mean archs?" in torchmatrix(*install, "--no-mend", "arch", code=2).err


def test_every_project_is_installed_and_each_before_the_next_is_built(user, project, tmp_path):
    second = copy_project(tmp_path / "second", "launcher")
    (second / "setup.py").write_text(
        f"import importlib.util\nassert importlib.util.find_spec('saxpy')\n{(second / 'setup.py').read_text()}"
    )
    ran = torchmatrix(
        "install", "--from", project, "--from", second, "--python", user.python, "--arch", "8.6", "--json"
    )
    assert ran.json["built"]["packages"] == ran.json["modules"] == ["saxpy", "launcher"]
    assert list(user.site.glob("saxpy/_C.*.so")) and (user.site / "launcher/kernel.so").exists()


def test_a_build_that_fails_installs_nothing_and_keeps_its_log(user, project):
    (project / "setup.py").write_text("raise RuntimeError('this project is broken')")
    before = user.files()
    ran = torchmatrix("install", "--from", project, "--python", user.python, "--arch", "8.6", code=1)
    assert "this project is broken" in ran.err and user.files() == before
    assert "Traceback" in Path(ran.err.split()[-1]).read_text()
