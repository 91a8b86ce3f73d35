"""Packages of one project that need each other in order to build."""

import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torchmatrix.errors import BadInput
from torchmatrix.sources.package import KNOWN_MODULES, Package, read_package
from torchmatrix.sources.script import SUPPLIED

_VENDORED = {"third_party", "third-party", "thirdparty", "3rdparty", "extern", "external", "vendor", "dependencies"}
_FROM_AN_INDEX = {"torch", "numpy", "setuptools", "wheel", "packaging", *KNOWN_MODULES.values()}


def is_vendored(folder: str) -> bool:
    return not {SUPPLIED, *_VENDORED}.isdisjoint(PurePosixPath(folder.lower()).parts)


def with_siblings(package: Package, root: Path, folders: list[str]) -> Package:
    """Add the packages of the same project that this one requires or imports, so that none comes from an index."""
    siblings: dict[str, Package] = {}
    for folder in folders:
        # A fault in a package that nobody asked for is no reason to stop.
        with suppress(BadInput):
            if folder != package.subdirectory and not is_vendored(folder):
                sibling = read_package(root, folder)
                if sibling.name not in (*_FROM_AN_INDEX, package.name):
                    siblings.setdefault(sibling.name, sibling)
    ordered: dict[str, Package] = {}

    def visit(current: Package, path: tuple[str, ...]) -> None:
        wanted = {Requirement(need).name for need in current.requires} | set(map(canonicalize_name, current.imports))
        wanted |= {
            name for name, sibling in siblings.items() if _supplies(root / sibling.subdirectory, current.imports)
        }
        for name in sorted(wanted & siblings.keys()):
            if name not in (*ordered, *path):
                visit(siblings[name], (*path, name))
                ordered[name] = siblings[name]

    visit(package, (package.name,))
    requires = {need for each in (package, *ordered.values()) for need in each.requires}
    from_index = sorted(need for need in requires if Requirement(need).name not in (*ordered, package.name))
    return replace(package, requires=tuple(from_index), needs=tuple(ordered.values()))


def _supplies(folder: Path, modules: tuple[str, ...]) -> bool:
    others = (module for module in modules if module not in (*_FROM_AN_INDEX, *KNOWN_MODULES, *sys.stdlib_module_names))
    return any((place / module / "__init__.py").is_file() for module in others for place in (folder, folder / "src"))
