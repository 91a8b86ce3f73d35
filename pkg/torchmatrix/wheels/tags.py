"""Which interpreters a wheel's tags admit."""

import re
from collections.abc import Collection

from packaging.specifiers import SpecifierSet
from packaging.tags import Tag, compatible_tags, cpython_tags

from torchmatrix.compat.versions import order, python_abi

_PYTHONS = [f"3.{minor}" for minor in range(7, 40)]


def abi_tag(soabi: str) -> str:
    """`cpython-311-x86_64-linux-gnu` is `cp311`."""
    match = re.match(r"cpython-([0-9]+[a-z]*)", soabi)
    return f"cp{match[1]}" if match else soabi


def admits(tags: Collection[Tag], python: str, abi: str | None = None) -> bool:
    """Whether the tags allow this Python, on any platform. Without `abi`, the version's usual ABI is assumed."""
    version, abi = order(python)[:2], abi or python_abi(python)
    supported = [*cpython_tags(version, [abi], ["any"]), *compatible_tags(version, None, ["any"])]
    return not {(tag.interpreter, tag.abi) for tag in tags}.isdisjoint((tag.interpreter, tag.abi) for tag in supported)


def covers(wide: Collection[Tag], narrow: Collection[Tag]) -> bool:
    """Whether `wide` admits every Python that `narrow` does."""
    pythons = [python for python in _PYTHONS if admits(narrow, python)]
    return wide == narrow or (bool(pythons) and all(admits(wide, python) for python in pythons))


def specificity(tags: Collection[Tag]) -> tuple[int, int]:
    """A sort key. Of the wheels that a Python admits, an installer prefers the last."""
    kinds = {"none": 0, "abi3": 1}
    return max((kinds.get(tag.abi, 2), int(re.sub("[^0-9]", "", tag.interpreter)[1:] or 0)) for tag in tags)


def allows(requires_python: str, python: str) -> bool:
    """Whether Requires-Python allows this version. A bare minor version stands for its newest patch."""
    return SpecifierSet(requires_python).contains(python + ".99" * (python.count(".") == 1), prereleases=True)


def pythons_named(tags: Collection[Tag]) -> str:
    """In words: `Python 3.11`, or `Python 3.9 or newer`."""
    names = {
        re.sub(r"^(?:cp|py)3([0-9]+)$", r"3.\1", tag.interpreter)
        + (" or newer" if tag.abi == "abi3" else " free-threaded" if tag.abi.endswith("t") else "")
        for tag in tags
    }
    return "Python " + ", ".join(sorted(names))
