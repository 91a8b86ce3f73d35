"""Tell the user what a build will meet, before any time is spent on it."""

from collections.abc import Sequence

from torchmatrix.matrix.combination import Combination
from torchmatrix.matrix.settings import BuildSettings
from torchmatrix.pipeline.progress import Reporter
from torchmatrix.sources.forecast import Finding, forecast
from torchmatrix.sources.package import Package
from torchmatrix.sources.source import Source


def tell_forecast(
    source: Source,
    packages: Sequence[Package],
    combinations: Sequence[Combination],
    settings: BuildSettings,
    reporter: Reporter,
) -> list[Finding]:
    """A finding that several combinations share is told once."""
    folders = [folder for package in packages for folder in package.folders]
    findings = list(
        dict.fromkeys(found for each in combinations for found in forecast(source, folders, each, settings))
    )
    for finding in findings:
        (reporter.note if finding.kind == "mended" else reporter.warn)(str(finding))
    return findings
