"""Install the wheels clean, and run the test command on `tests.tar`. Each call has a folder of its own."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import zipfile
from collections import deque
from dataclasses import replace
from pathlib import Path

from ..shared import sanitizer
from ..shared.fatbin import elf_sections
from ..shared.testing import WATCHER, TrialRequest, TrialResult
from ..venvs import make_venv, site_packages
from .clean_install import install_offline, install_with_pip, installed_path, link_torchs_libraries
from .launches import read_launches, watch_launches
from .tally import tally

_TEST_FILE = re.compile(r"(^|/)(tests?/|test_|conftest)")
_TEST_FOLDER = re.compile(r"(^|[-_]|unit)test(s|ing)?($|[-_])", re.IGNORECASE)
_IN_BUILD = re.compile(r"^_\w+_builds/[^/]+/")
"""What a merged wheel puts before the paths of each build."""
_SUMMARY_LINE = re.compile(rb"Ran [0-9]|OK|FAILED|NO TESTS RAN|========= (ERROR SUMMARY|Error)|\n")


def main(request: TrialRequest, work: str) -> TrialResult:
    with tempfile.TemporaryDirectory(prefix="run-", dir=work) as folder:
        return _install_and_test(request, Path(work), Path(folder))


def _install_and_test(request: TrialRequest, work: Path, folder: Path) -> TrialResult:
    wheels, venv = [work / name for name in request.wheels], make_venv(folder / "venv")
    if request.torch is None:
        install_offline(venv, wheels)
    elif not install_with_pip(venv, wheels, request.torch, work / "downloads"):
        return TrialResult("failed", "pip could not install the wheel")
    if not request.command:
        return TrialResult("absent")
    link_torchs_libraries(venv)
    tests = _unpack_tests(work / "tests.tar", folder / "tests", wheels)
    argv, variables = ["sh", "-ec", request.command], _variables(folder, venv)
    if request.driver_stub and any(_links_driver(wheel, venv) for wheel in wheels):
        # So that the tests that need no GPU can import it. Every call of the stub fails.
        (folder / "stubs").mkdir()
        (folder / "stubs/libcuda.so.1").symlink_to(request.driver_stub)
        variables["LD_LIBRARY_PATH"] = ":".join(filter(None, [variables.get("LD_LIBRARY_PATH"), f"{folder}/stubs"]))
    if request.watch:
        variables.update(watch_launches(work / WATCHER, folder / "driver"))
    if request.sanitizer:
        argv = sanitizer.under_sanitizer(request.sanitizer, argv)
        variables.update(sanitizer.VARIABLES)
    code, summaries = _run(argv, tests, variables)
    reason = sanitizer.complaint(summaries) if request.sanitizer else None
    launches = read_launches(folder / "driver")
    result = tally(1 if reason else code, summaries, folder / "reports")
    return replace(result, reason=reason, launches=[_own_launches(wheel, venv, launches) for wheel in wheels])


def _unpack_tests(archive: Path, tests: Path, wheels: list[Path]) -> Path:
    """Unpack the tests, leaving out files that would be imported in place of the installed wheels' own."""
    tests.mkdir()
    subprocess.run(["tar", "-xmf", str(archive), "--no-same-owner"], cwd=tests, check=True)
    shipped = {
        _IN_BUILD.sub("", re.sub(r"^[^/]+\.data/(plat|pure)lib/", "", name))
        for wheel in wheels
        for name in _names(wheel)
        if name.endswith((".py", ".so")) and not _TEST_FILE.search(name)
    }
    sources = []
    for path in tests.rglob("*"):
        parts = path.relative_to(tests).parts
        if any(
            "/".join(parts[start:]) in shipped and _is_source(tests, parts[:start], parts[start], shipped)
            for start in range(len(parts))
        ):
            sources.append(path)
    for path in sources:
        path.unlink()
    return tests


def _is_source(tests: Path, above: tuple[str, ...], name: str, shipped: set[str]) -> bool:
    """Whether the top-level module or package `name` in that folder is the wheel's, and not a test's namesake."""
    folder = tests.joinpath(*above)
    if not above or (folder / "setup.py").exists() or (folder / "pyproject.toml").exists():
        return True
    # Python would not take these for the installed one: part of another package, or a folder that is no package.
    if (folder / "__init__.py").exists():
        return False
    if f"{name}/__init__.py" in shipped and not (folder / name / "__init__.py").exists():
        return False
    return not any(map(_TEST_FOLDER.search, above))


def _variables(folder: Path, venv: Path) -> dict[str, str]:
    (folder / "reports").mkdir()
    shutil.copyfile(Path(__file__).with_name("pytest_plugin.py"), site_packages(venv) / "_torchmatrix_pytest.py")
    # pytest looks for its settings in every parent folder, which could find those of another project.
    (folder / "pytest.ini").write_text("[pytest]\n")
    path = [str(venv / "bin"), os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)]
    variables = {
        **os.environ,
        "PATH": os.pathsep.join(path),
        "VIRTUAL_ENV": str(venv),
        "PYTEST_PLUGINS": "_torchmatrix_pytest",
        "PYTHONUNBUFFERED": "1",
        "TORCHMATRIX_REPORTS": str(folder / "reports"),
    }
    # A cluster may supply torch through this variable, and with it another copy of the package.
    if os.environ.get("PYTHONPATH"):
        variables["PYTHONPATH"] = os.pathsep.join([str(site_packages(venv)), os.environ["PYTHONPATH"]])
    # This variable would make the driver skip the machine code that the evidence is about.
    variables.pop("CUDA_FORCE_PTX_JIT", None)
    return variables


def _run(argv: list[str], tests: Path, variables: dict[str, str]) -> tuple[int, str]:
    """Run the command, and return its exit code and the lines of output that may be a summary of the tests."""
    kept: deque[bytes] = deque(maxlen=100_000)
    child = subprocess.Popen(argv, cwd=tests, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def relay() -> None:
        for line in child.stdout or ():
            with open(sys.stdout.fileno(), "wb", closefd=False) as output:
                output.write(line)
            if _SUMMARY_LINE.match(line):
                kept.append(line)

    reader = threading.Thread(target=relay, daemon=True)
    reader.start()
    code = child.wait()
    # A server that a test left behind may hold the pipe open for ever.
    reader.join(5)
    return code, b"".join(list(kept)).decode(errors="replace")


def _own_launches(wheel: Path, venv: Path, launches: dict[str, set[str]]) -> dict[str, list[str]]:
    paths = {name: os.path.realpath(installed_path(venv, name)) for name in _names(wheel)} if launches else {}
    return {_IN_BUILD.sub("", name): sorted(launches[path]) for name, path in paths.items() if path in launches}


def _links_driver(wheel: Path, venv: Path) -> bool:
    """Code that opens the driver with dlopen, as CUDA's static runtime does, has the name in another section."""
    files = filter(os.path.isfile, (str(installed_path(venv, name)) for name in _names(wheel) if ".so" in name))
    return any(b"\0libcuda.so.1\0" in names for file in files for names in elf_sections(file, [b".dynstr"]))


def _names(wheel: Path) -> list[str]:
    with zipfile.ZipFile(wheel) as archive:
        return archive.namelist()
