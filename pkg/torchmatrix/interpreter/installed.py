"""The packages that an interpreter has, from any installer, and which of them must not change."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from torchmatrix.interpreter.probe import Interpreter


@dataclass(frozen=True)
class Package:
    version: Version
    requires: tuple[Requirement, ...] = ()


@dataclass(frozen=True)
class Installed:
    packages: Mapping[str, Package]
    markers: Mapping[str, str]

    def applying(self, requirements: Iterable[Requirement], extras: Iterable[str] = ()) -> list[Requirement]:
        environments = [{**self.markers, "extra": extra} for extra in ("", *extras)]
        return [each for each in requirements if not each.marker or any(map(each.marker.evaluate, environments))]

    def torch_and_its_own(self) -> set[str]:
        """torch, and each package that is there because torch needs it, however indirectly."""
        visited: set[tuple[str, frozenset[str]]] = set()
        pending = [Requirement("torch")]
        while pending:
            wanted = pending.pop()
            name, extras = canonicalize_name(wanted.name), frozenset(wanted.extras)
            if name in self.packages and (name, extras) not in visited:
                visited.add((name, extras))
                pending += self.applying(self.packages[name].requires, extras)
        # conda's torch does not list these, though it was built with them.
        unlisted = {"triton", "pytorch-triton"} & self.packages.keys()
        return {name for name, _ in visited} | unlisted


def read_installed(interpreter: Interpreter) -> Installed:
    """Read the packages on the interpreter's whole path, since a venv can see those of its base environment."""
    packages = {}
    for name, distribution in installed_distributions(interpreter).items():
        with suppress(InvalidVersion):
            packages[name] = Package(Version(distribution.version or ""), tuple(readable(distribution.requires or [])))
    if interpreter.torch and "torch" not in packages:
        packages["torch"] = Package(Version(interpreter.torch))
    return Installed(packages, interpreter.markers)


def installed_distributions(interpreter: Interpreter) -> dict[str, Distribution]:
    """The installed distributions by name. Where two have the same name, the one that an import finds is taken."""
    found: dict[str, Distribution] = {}
    for distribution in distributions(path=interpreter.path):
        # An interrupted installer leaves folders with no metadata.
        with suppress(InvalidName, KeyError, TypeError, OSError, UnicodeError):
            found.setdefault(canonicalize_name(distribution.metadata["Name"], validate=True), distribution)
    return found


def readable(texts: Iterable[str]) -> Iterator[Requirement]:
    for text in texts:
        with suppress(InvalidRequirement):
            yield Requirement(text)
