"""One run of a test command, with real pytest, unittest and pip, on wheels of pure Python."""

import shutil
import subprocess
import zipfile
from dataclasses import asdict
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.projects import environment_python, wheel_of
from torchmatrix.files.tree import Tree
from torchmatrix.inside.shared.layout import LAUNCHER
from torchmatrix.inside.shared.messages import read_message, result_file, write_message
from torchmatrix.inside.shared.testing import TrialRequest

PYTEST = "import pytest\ndef test_ok(): pass\ndef test_bad(): assert 0\ndef test_skip(): pytest.skip()\n"
UNITTEST = """import unittest
class T(unittest.TestCase):
    def test_ok(self): pass
    def test_bad(self): self.fail()
    def test_skip(self): self.skipTest("")
"""


def pure_wheel(folder, name, version="1.0", requires=(), files=None):
    info = f"{name}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {need}\n" for need in requires)
    members = {
        f"{name}/__init__.py": f"VERSION = '{version}'\ndef main(): print('installed')\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name}-Tool = {name}:main\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(file := folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for path, text in (members | (files or {})).items():
            archive.writestr(path, text)
    return file


@pytest.fixture
def run(tmp_path):
    def run_command(command, files=None, wheel=None, offline=True):
        files = {"test_p.py": PYTEST, "test_u.py": UNITTEST, **(files or {})}
        for path, text in files.items():
            (tmp_path / "source" / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "source" / path).write_text(text)
        Tree(tmp_path / "source", tuple(files)).pack(tmp_path / "tests.tar")
        wheels = [(wheel or pure_wheel(tmp_path, "ext")).name]
        request = TrialRequest(wheels, command, None if offline else "2.6.0", watch=False, sanitizer=None)
        write_message(file := str(tmp_path / "request.json"), request)
        subprocess.run([environment_python(), "-B", LAUNCHER, request.module, file], check=True)
        return asdict(read_message(result_file(file)))

    return run_command


@pytest.mark.parametrize(
    ("command", "status", "counts"),
    [
        ("pytest test_p.py -k 'ok or skip'", "passed", (1, 0, 1)),
        ("pytest test_p.py || true", "failed", (1, 1, 1)),
        ("python -m pytest test_p.py -k skip", "skipped", (0, 0, 1)),
        ("pytest test_p.py -k nothing", "failed", (0, 0, 0)),
        ("pytest test_p.py -k ok; pytest test_p.py -k ok --junitxml own.xml; exit 3", "failed", (2, 0, 0)),
        ("python -m unittest test_u", "failed", (1, 1, 1)),
        ("python -m unittest test_u -k skip", "skipped", (0, 0, 1)),
        ("python -m unittest test_u -k ok; python -m unittest test_u -k skip", "passed", (1, 0, 1)),
        ("python -m unittest test_u -k nothing", "failed", (0, 0, 0)),
        ("python -c 'import ext'", "passed", None),
        ("false; true", "failed", None),
        ("exit 77", "skipped", None),
    ],
)
def test_the_status_and_the_report_say_what_the_tests_did(run, command, status, counts):
    result = run(command)
    assert (result["status"], result["counts"] and tuple(result["counts"].values())) == (status, counts)
    assert (ElementTree.fromstring(result["junit"]).find(".//failure") is not None) == (status == "failed")


def test_no_command_is_absent(run):
    assert run("")["status"] == "absent"


@pytest.mark.parametrize("root", ["", "src/", "deep/python/"])
def test_the_tests_see_the_installed_package_even_beside_its_sources(run, root):
    sources = {f"{root}ext/__init__.py": "VERSION = 'source'", f"{root}ext/only_in_source.py": ""}
    check = "import ext, importlib.util as u; assert ext.VERSION == '1.0' and not u.find_spec('ext.only_in_source')"
    assert run(f'cd ./{root}; python -c "{check}"', sources)["status"] == "passed"


@pytest.mark.parametrize(
    "paths",
    [
        ["tests/ops/utils.py"],
        ["tests/ops/utils.py", "tests/ops/__init__.py"],
        ["checks/ops/utils.py"],
        ["checks/ops/utils.py", "checks/ops/__init__.py", "checks/__init__.py"],
        ["unit_tests/common.py"],
    ],
    ids=" ".join,
)
def test_a_helper_stays_although_the_wheel_has_a_file_of_its_name(run, tmp_path, paths):
    wheel = pure_wheel(tmp_path, "ops", files={"ops/utils.py": "", "common.py": ""})
    files = dict.fromkeys([*paths, "ops/__init__.py", "ops/utils.py", "common.py"], "")
    check = f"ls {' '.join(paths)}; test ! -e ops/utils.py; test ! -e common.py"
    assert run(check, files, wheel)["status"] == "passed"


def test_without_pip_a_wheel_still_gets_its_commands_and_data(run, tmp_path):
    files = {"ext-1.0.data/scripts/own": "#!python\nimport extra\n", "ext-1.0.data/platlib/extra.py": ""}
    result = run('own && test "$(ext-Tool)" = installed', wheel=pure_wheel(tmp_path, "ext", files=files))
    assert result["status"] == "passed"


def test_a_module_finds_torchs_libraries_as_it_would_for_a_user(run, tmp_path, built_once):
    wheel = Path(shutil.copy(wheel_of(built_once), tmp_path))
    load = "import ctypes, glob; ctypes.CDLL(glob.glob('$VIRTUAL_ENV/lib/*/*/saxpy/_C*')[0])"
    assert run(f'python -c "{load}"', wheel=wheel)["status"] == "passed"


def test_dependencies_are_installed_in_the_versions_that_leave_torch_alone(run, tmp_path, monkeypatch):
    (index := tmp_path / "index").mkdir()
    pure_wheel(index, "torch", "9.0")
    pure_wheel(index, "dep", "2.0", ["torch==9.0"])
    pure_wheel(index, "dep", "1.0", ["torch"])
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(index))
    check = "import dep, importlib.metadata as m; assert (dep.VERSION, m.version('torch')) == ('1.0', '2.6.0')"
    wheel = pure_wheel(tmp_path, "ext", requires=["torch==2.6.0", "dep"])
    assert run(f'python -c "{check}"', wheel=wheel, offline=False)["status"] == "passed"
    wheel = pure_wheel(tmp_path, "ext", requires=["torch==2.6.0", "dep>=2"])
    result = run("true", wheel=wheel, offline=False)
    assert (result["status"], result["reason"]) == ("failed", "pip could not install the wheel")
