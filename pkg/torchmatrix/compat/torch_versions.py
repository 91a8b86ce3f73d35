"""The torch versions that a wheel serves."""

from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.version import Version

FIRST_STABLE = "2.9"
"""The first release that promised to keep its C functions. Those that state no later one count as its own."""


@dataclass(frozen=True)
class TorchVersions:
    specifier: SpecifierSet

    @classmethod
    def exactly(cls, release: str) -> "TorchVersions":
        """torch's C++ ABI has broken between patches. The release has no label, since PyPI's torch has none."""
        return cls(SpecifierSet(f"=={release}"))

    def __contains__(self, version: str) -> bool:
        return self.specifier.contains(version, prereleases=True)

    def __str__(self) -> str:
        """To follow the word `torch`: `2.6.0`, or `>=2.10`."""
        return str(self.specifier).removeprefix("==")

    @property
    def is_range(self) -> bool:
        return not any(each.operator in ("==", "===") and not each.version.endswith("*") for each in self.specifier)

    @property
    def oldest(self) -> str | None:
        """Its lower bound, if it has one."""
        bounds = (each.version for each in self.specifier if each.operator in (">=", ">", "==", "~="))
        return max((bound.removesuffix(".*") for bound in bounds), key=Version, default=None)

    @property
    def requirement(self) -> str:
        return f"torch{self.specifier}"
