"""The part of the source stage that mends old code."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from torchmatrix.compat import old_code
from torchmatrix.compat.old_code import Rule
from torchmatrix.sources.old_cpp import cpp_edits
from torchmatrix.sources.old_python.edits import package_edits, python_edits
from torchmatrix.sources.script import SUPPLIED
from torchmatrix.sources.source import Change, Source
from torchmatrix.sources.stage import edited


def with_packages(source: Source, rules: Mapping[str, Rule], folders: Collection[str] | None = None) -> Source:
    """With a setup.py that can be read in each of these folders, or in all, that builds an extension."""
    return edited(source, package_edits(source, rules, folders))


def mended(source: Source, rules: Mapping[str, Rule], python: str, folders: Collection[str]) -> Source:
    """As the packages in these folders are built for one combination."""
    return edited(source, [*cpp_edits(source, rules), *python_edits(source, rules, python, folders)])


def mendings_of(source: Source) -> list[Change]:
    """The changes that rules for old code made to the project's own files."""
    own = (replace(each, files=tuple(file for file in each.files if SUPPLIED not in file)) for each in source.changes)
    return [change for change in own if change.kind in old_code.rules() and change.files]
