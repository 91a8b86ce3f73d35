"""Print the findings of `doctor` and `audit`."""

from collections.abc import Sequence

from torchmatrix.interpreter.finding import Finding


def print_findings(findings: Sequence[Finding]) -> None:
    """Print the findings in groups that share a fix, with that fix once after each group."""
    by_fix: dict[str, list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: finding.severity):
        by_fix.setdefault(finding.fix, []).append(finding)
    for fix, group in by_fix.items():
        print()
        for finding in group:
            # Symbol names from an untrusted binary could hold terminal escape codes.
            evidence = "".join(each if each.isprintable() else " " for each in finding.evidence)
            print(f"{finding.severity} [{finding.cause}]: {evidence}")
        print(f"  {fix}")
