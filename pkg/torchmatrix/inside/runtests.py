"""Install the wheels clean, and run the test command on `tests.tar`."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from .clean_install import install_clean
from .probe import gpu_facts

_NOTHING_COLLECTED = 5
_UNITTEST = re.compile(r"^Ran ([0-9]+) tests? in .*\n\n(?:OK|FAILED|NO TESTS RAN)(.*)", re.MULTILINE)


def main(job: dict[str, Any]) -> dict[str, Any]:
    work = Path(job["work"])
    wheels = [work / name for name in job["wheels"]]
    result = {"status": "failed", "counts": None, "junit": None, **gpu_facts()}
    if not install_clean(work / "venv", wheels, job["torch"]):
        return result
    if not job["command"]:
        return {**result, "status": "absent"}
    code, output = _run(job["command"], work, _unpack_tests(work, wheels))
    junit = _merged_reports(work / "reports")
    counts = _unittest_counts(output) if junit is None else _junit_counts(junit)
    return {
        **result,
        "status": _status(code, counts),
        "counts": counts,
        "junit": None if junit is None else ElementTree.tostring(junit, encoding="unicode"),
    }


def _unpack_tests(work: Path, wheels: list[Path]) -> Path:
    """Without the files that the wheels have too: those would be imported in place of the installed ones."""
    tests = work / "tests"
    tests.mkdir()
    subprocess.run(["tar", "-xf", "tests.tar", "-C", "tests", "--no-same-owner"], cwd=work, check=True)
    roots = [tests, tests / "src", *(setup.parent for setup in tests.rglob("setup.py"))]
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            shipped = [name for name in archive.namelist() if not re.search(r"(^|/)(tests?/|test_|conftest)", name)]
        for path in (root / name for root in roots for name in shipped):
            if path.is_file() and path.suffix in (".py", ".so"):
                path.unlink()
    return tests


def _run(command: str, work: Path, tests: Path) -> tuple[int, str]:
    (work / "reports").mkdir()
    site_packages = next(work.glob("venv/lib/python*/site-packages"))
    shutil.copyfile(Path(__file__).with_name("pytest_plugin.py"), site_packages / "_torchmatrix_pytest.py")
    variables = {
        **os.environ,
        "PATH": os.pathsep.join([str(work / "venv/bin"), os.path.dirname(sys.executable), os.environ["PATH"]]),
        "VIRTUAL_ENV": str(work / "venv"),
        "PYTEST_PLUGINS": "_torchmatrix_pytest",
        "PYTHONUNBUFFERED": "1",
        "TORCHMATRIX_REPORTS": str(work / "reports"),
    }
    # pytest looks for its settings in every parent folder, which could find those of another project.
    (work / "pytest.ini").write_text("[pytest]\n")
    tail = b""
    with subprocess.Popen(
        ["sh", "-ec", command], cwd=tests, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as child:
        for line in child.stdout or ():
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()
            tail = (tail + line)[-4096:]
    return child.returncode, tail.decode(errors="replace")


def _merged_reports(folder: Path) -> ElementTree.Element | None:
    paths = (folder / "paths").read_text().splitlines() if (folder / "paths").exists() else []
    reports = [ElementTree.parse(path) for path in dict.fromkeys(paths) if os.path.exists(path)]
    merged = ElementTree.Element("testsuites")
    merged.extend([suite for report in reports for suite in report.iter("testsuite")])
    for suite in merged:
        suite.attrib.pop("hostname", None)
    return merged if reports else None


def _junit_counts(report: ElementTree.Element) -> dict[str, int]:
    counts = {"passed": 0, "failed": 0, "skipped": 0}
    for case in report.iter("testcase"):
        tags = {child.tag for child in case}
        counts["failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"] += 1
    return counts


def _unittest_counts(output: str) -> dict[str, int] | None:
    match = _UNITTEST.search(output)
    if match is None:
        return None
    numbers = {name: int(number) for name, number in re.findall(r"(\w[\w ]*)=([0-9]+)", match.group(2))}
    failed, skipped = numbers.get("failures", 0) + numbers.get("errors", 0), numbers.get("skipped", 0)
    return {"passed": max(int(match.group(1)) - failed - skipped, 0), "failed": failed, "skipped": skipped}


def _status(code: int, counts: dict[str, int] | None) -> str:
    """A command that finds no test at all has failed."""
    if counts is None:
        return "failed" if code else "passed"
    if counts["skipped"] and not counts["passed"] and not counts["failed"] and code in (0, _NOTHING_COLLECTED):
        return "skipped"
    return "passed" if code == 0 and counts["passed"] and not counts["failed"] else "failed"
