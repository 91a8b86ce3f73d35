"""Work out a run's status and counts from the test command's exit code, output and JUnit reports."""

from __future__ import annotations

import os
import re
from pathlib import Path
from xml.etree import ElementTree

from ..shared.testing import TrialResult

_NOTHING_COLLECTED = 5
# Exit code 77 means "skipped" in Automake, Meson and others.
_SKIPPED = 77
_UNITTEST = re.compile(r"^Ran ([0-9]+) tests? in .*\n\n(?:OK|FAILED|NO TESTS RAN)(.*)", re.MULTILINE)


def tally(code: int, output: str, reports: Path) -> TrialResult:
    junit = _merged_reports(reports)
    counts = _unittest_counts(output) if junit is None else _junit_counts(junit)
    status = _status(code, counts)
    # A CI page that reads the report must not show green for a run that crashed after its last test.
    if junit is None or (status == "failed" and counts and not counts["failed"]):
        junit = ElementTree.Element("testsuites") if junit is None else junit
        junit.append(_command_suite(status, code))
    return TrialResult(status, counts=counts, junit=ElementTree.tostring(junit, encoding="unicode"))


def _merged_reports(folder: Path) -> ElementTree.Element | None:
    paths = (folder / "paths").read_bytes().splitlines() if (folder / "paths").exists() else []
    suites: list[ElementTree.Element] = []
    for path in dict.fromkeys(paths):
        try:
            suites += ElementTree.parse(os.fsdecode(path)).iter("testsuite")
        except (OSError, ElementTree.ParseError):
            continue
    merged = ElementTree.Element("testsuites")
    merged.extend(suites)
    for suite in merged:
        suite.attrib.pop("hostname", None)
    return merged if suites else None


def _command_suite(status: str, code: int) -> ElementTree.Element:
    failures, skipped = str(int(status == "failed")), str(int(status == "skipped"))
    suite = ElementTree.Element("testsuite", name="torchmatrix", tests="1", failures=failures, skipped=skipped)
    case = ElementTree.SubElement(suite, "testcase", classname="torchmatrix", name="test.command")
    if status != "passed":
        ElementTree.SubElement(case, "failure" if status == "failed" else "skipped", message=f"exit code {code}")
    return suite


def _junit_counts(report: ElementTree.Element) -> dict[str, int]:
    counts = {"passed": 0, "failed": 0, "skipped": 0}
    for case in report.iter("testcase"):
        tags = {child.tag for child in case}
        counts["failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"] += 1
    return counts


def _unittest_counts(output: str) -> dict[str, int] | None:
    summaries = _UNITTEST.findall(output)
    counts = {"passed": 0, "failed": 0, "skipped": 0}
    for ran, details in summaries:
        numbers = {name: int(number) for name, number in re.findall(r"(\w[\w ]*)=([0-9]+)", details)}
        failed = sum(numbers.get(name, 0) for name in ("failures", "errors", "unexpected successes"))
        skipped = sum(numbers.get(name, 0) for name in ("skipped", "expected failures"))
        counts["passed"] += max(int(ran) - failed - skipped, 0)
        counts["failed"] += failed
        counts["skipped"] += skipped
    return counts if summaries else None


def _status(code: int, counts: dict[str, int] | None) -> str:
    """`passed`, `skipped` or `failed`. A command that finds no test at all has failed."""
    if counts is None:
        return {0: "passed", _SKIPPED: "skipped"}.get(code, "failed")
    if counts["skipped"] and not counts["passed"] and not counts["failed"] and code in (0, _NOTHING_COLLECTED):
        return "skipped"
    return "passed" if code == 0 and counts["passed"] and not counts["failed"] else "failed"
