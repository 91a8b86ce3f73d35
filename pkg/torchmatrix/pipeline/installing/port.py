"""`port`: build a project to learn what must be mended, write that into its sources, and build it again to check."""

from dataclasses import dataclass, replace
from pathlib import Path

from torchmatrix.compat import old_code
from torchmatrix.host.cache import scratch_folder
from torchmatrix.pipeline.installing.from_source import Failure, SourceBuild
from torchmatrix.records.build import read_built
from torchmatrix.sources.diff import diff
from torchmatrix.sources.mending import mended
from torchmatrix.sources.porting import Mended, port_edits
from torchmatrix.sources.source import open_source
from torchmatrix.sources.stage import edited

# The other kinds stand in for a GPU or a toolkit that the user of plain pip has, or only make the wheel portable.
_NEEDED_BY_PIP = ("std", "relative_include")


@dataclass(frozen=True)
class Ported:
    patch: bytes
    left: list[str]
    """What a build of the patched sources still has to mend, and how to do that by hand."""


def port(build: SourceBuild) -> Ported:
    settings, combination = build.request.settings, build.combination
    folders = [folder for package in build.packages for folder in package.folders]
    source = mended(build.source, settings.mend.rules(combination.versions), combination.python, folders)
    found = _mended_in(replace(build, source=source))
    for is_retry in (False, True):
        ported = edited(source, port_edits(source.tree, found, combination, is_retry=is_retry))
        if ported.tree.sha256 == source.tree.sha256:
            break
        source = ported
        found = _mended_in(replace(build, source=source))
    rules = old_code.rules()
    left = [f"{rules[each.kind].api or each.note}: {rules[each.kind].port}" for each in found if each.kind in rules]
    left += [each.note for each in found if each.kind in _NEEDED_BY_PIP]
    original = open_source(build.request.project, Path.cwd(), include=settings.include)
    return Ported(diff(original.tree, source.tree), list(dict.fromkeys(left)))


def _mended_in(build: SourceBuild) -> list[Mended]:
    """What building these sources has to mend. The edits that they hold already do not count."""
    failures: list[Failure] = []
    with scratch_folder() as scratch:
        records = [read_built(wheel.parent).record for _, wheel in build.wheels(scratch, failures)]
    if failures:
        raise failures[0].error
    in_sources = {(change.kind, change.files) for change in build.source.changes}
    return [
        Mended(each.kind, each.note, each.files, record.source.subdirectory)
        for record in records
        for each in record.adjustments
        if (each.kind, tuple(each.files)) not in in_sources
    ]
