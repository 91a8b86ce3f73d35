"""Findings, for a person."""

from collections.abc import Sequence

from torchmatrix.interpreter.finding import Finding


def print_findings(findings: Sequence[Finding]) -> None:
    """Those with one fix stand together, and the fix once."""
    by_fix: dict[str, list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: finding.severity):
        by_fix.setdefault(finding.fix, []).append(finding)
    for fix, group in by_fix.items():
        print()
        for finding in group:
            # The names in a stranger's binary could steer a terminal.
            evidence = "".join(each if each.isprintable() else " " for each in finding.evidence)
            print(f"{finding.severity} [{finding.cause}]: {evidence}")
        print(f"  {fix}")
