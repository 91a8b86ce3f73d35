"""What pip installs in a shell or from a setup.py goes into a layer, and the environment beneath stays as it was."""

import os
import subprocess

import pytest

from support.projects import append, build_record, edit, environment_python
from support.tool import torchmatrix
from support.user_pythons import UserPython, new_venv, tiny_wheel


@pytest.fixture
def other_version(tmp_path):
    """Another version of a package that every environment has."""
    return tiny_wheel(tmp_path / "wheels", "iniconfig", "99.0")


def listing():
    return set(os.listdir(UserPython(environment_python().parents[1]).site)) - {"__pycache__"}


def calls_pip(project, wheel, how):
    install = ["install", "--no-index", str(wheel)]
    call = {
        "child": f"import subprocess, sys\nsubprocess.check_call([sys.executable, '-m', 'pip', *{install}])",
        "command": f"import subprocess\nsubprocess.check_call(['pip', *{install}])",
        "in process": f"import pip\nassert pip.main({install}) == 0",
    }[how]
    check = "import iniconfig\nassert iniconfig.__version__ == '99.0'"
    edit(project / "setup.py", "setup(\n", f"{call}\n{check}\nsetup(\n")


def test_pip_in_a_shell_changes_that_shell_alone(project, other_version):
    before, say = listing(), "python -c 'import importlib.metadata as m; print(m.version(\"iniconfig\"))'"
    ran = torchmatrix("shell", "--", "sh", "-ec", f"pip install -q --no-index {other_version}; {say}", cwd=project)
    assert ran.out.split()[-1] == "99.0"
    assert torchmatrix("shell", "--", "sh", "-c", say, cwd=project).out.strip() != "99.0"
    assert listing() == before


@pytest.mark.parametrize("how", ["child", "in process"])
def test_pip_in_a_setup_py_changes_that_build_alone_and_is_recorded(project, other_version, how):
    before = listing()
    calls_pip(project, other_version, how)
    torchmatrix("build", cwd=project)
    assert "installed iniconfig-99.0 for this build alone" in build_record(project)["warnings"][0]
    assert listing() == before


def test_pip_in_a_setup_py_never_changes_the_users_packages(project, other_version, beside_cache):
    user = new_venv(beside_cache / "venv", environment_python()).link_packages(environment_python())
    calls_pip(project, other_version, "command")
    before = set(os.listdir(user.site))
    torchmatrix("install", "--from", project, "--python", user.root, "--arch", "8.6")
    assert {name.partition("-")[0] for name in set(os.listdir(user.site)) ^ before} - {"__pycache__"} == {"saxpy"}


def test_an_environment_that_was_changed_from_outside_is_made_again(project, other_version):
    # With a requirement of its own, this project shares its environment with no other test.
    append(project / "matrix.yaml", "build: {requires: [six==1.14.0]}\n")
    python = environment_python(project)
    subprocess.run([python, "-m", "pip", "install", "-q", "--no-index", other_version], check=True)
    say = "import importlib.metadata as m; print(m.version('iniconfig'))"
    assert torchmatrix("shell", "--", "python", "-c", say, cwd=project).out.strip() != "99.0"
