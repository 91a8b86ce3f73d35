"""The machine's own glibc stays behind the sysroot's, whoever names its folders."""

from pathlib import Path

import pytest

from support.compilers import Workspace, newest_glibc
from support.projects import append, environment_python
from support.tool import torchmatrix
from support.user_pythons import new_venv

LIBRARIES = "/usr/lib/x86_64-linux-gnu"
# Each of these has a newer version in glibc 2.34, or moved into libc with it.
NEEDS_GLIBC = """
#include <cmath>
#include <memory>
#include <thread>
double power(std::shared_ptr<double> base) {
  double result = 0;
  std::thread([&result, base] { result = std::pow(*base, *base); }).join();
  return result;
}
"""

pytestmark = pytest.mark.skipif(not Path(LIBRARIES, "libc.so").exists(), reason="it needs Debian's libc6-dev")


def test_a_venv_of_debians_own_python_gets_a_portable_extension(project, beside_cache):
    if not Path("/usr/include/python3.11/Python.h").exists():
        pytest.skip("it needs Debian 12's python3-dev")
    user = new_venv(beside_cache / "venv", "/usr/bin/python3.11").link_packages(environment_python())
    append(project / "module.cpp", NEEDS_GLIBC)
    torchmatrix("install", "--from", project, "--python", user.root, "--arch", "8.6")
    assert newest_glibc(next(user.site.glob("saxpy/_C.*.so"))) <= 17
    assert user.run("import saxpy").returncode == 0


@pytest.mark.parametrize(
    "command",
    [
        f"g++ -L{LIBRARIES}",
        "g++ -L /lib/x86_64-linux-gnu/ -shared -fPIC",
        f"nvcc -cudart none -L{LIBRARIES}",
        f"env LIBRARY_PATH={LIBRARIES} g++",
    ],
)
def test_programs_and_libraries_use_the_sysroots_glibc(command, tmp_path):
    main = "int main() { return power(std::make_shared<double>(2)) != 4; }\n"
    workspace = Workspace(tmp_path / "work", {"main.cpp": NEEDS_GLIBC + main})
    workspace.run(*command.split(), "main.cpp", "-o", "out")
    assert newest_glibc(workspace.source / "out") <= 17
    if "-shared" not in command:
        workspace.run("./out")


def test_the_machines_other_libraries_are_still_found_and_a_projects_own_come_first(tmp_path):
    files = {"util.c": "int own(void) { return 7; }\n", "main.c": "int own(void);\nint main() { return own(); }\n"}
    workspace = Workspace(tmp_path / "work", files)
    # glibc has a libutil too.
    workspace.run("sh", "-ec", "gcc -c util.c && ar rc libutil.a util.o")
    workspace.run("gcc", "main.c", f"-L{LIBRARIES}", "-L.", "-lutil", "-l:libacl.so.1", "-o", "out")
    workspace.run("./out", code=7)
