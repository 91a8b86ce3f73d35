"""Versions, requirements and pins that today's tools refuse, or cannot meet."""

import ast
import re
from collections.abc import Callable

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from torchmatrix.inside.shared.old_metadata import readable_requirement, readable_version
from torchmatrix.inside.shared.old_python import Module

METADATA_FILES = r"(^|/)(setup\.(py|cfg)|pyproject\.toml|[^/]*requirements[^/]*\.txt|requirements/[^/]*\.txt)$"

# The first NumPy that has wheels for each Python 3.
_FIRST_NUMPY = {
    7: "1.14.5",
    8: "1.17.3",
    9: "1.19.3",
    10: "1.21.2",
    11: "1.23.2",
    12: "1.26.0",
    13: "2.1.0",
    14: "2.3.2",
}
# The first that run on Python 3.12.
_FIRST_TOOLS = {"setuptools": "66.1", "cython": "0.29.36"}
_CLAUSES = r"(?:[ \t]*(?:[<>]=?|[=!~]=)[ \t]*[0-9][\w.*]*[ \t]*,)*[ \t]*(?:[<>]=?|[=!~]=)[ \t]*[0-9][\w.*]*"
_PYTHON = re.compile(rf"""((?:python_requires|requires-python)[ \t]*=[ \t]*["']?)({_CLAUSES})""")
_REQUIREMENT = re.compile(
    r"""(?m)(?:(?<=["'])|^[ \t]*)(?P<text>[A-Za-z][\w.-]*(?:\[[\w, -]+\])?"""
    r"""[ \t]*(?:[<>~!=]=|=>|[<>])[ \t]*[0-9][\w.*+,<>=!~ ]*?"""
    r"""|(?:-e +)?git\+\S+[#&]egg=[\w.-]+)(?=[ \t]*(?:["';#]|\r?$))"""
)


def with_readable_version(text: str) -> str:
    """For a setup.py that states its version. One that is computed is put right as it runs."""
    for call in (node for node in ast.walk(Module(text).tree) if isinstance(node, ast.Call)):
        given = [each.value for each in call.keywords if each.arg == "version"]
        if ast.unparse(call.func).endswith("setup") and given and isinstance(old := getattr(given[0], "value", 0), str):
            pattern = rf"""(\bversion\s*=\s*["']){re.escape(old)}(?=["'])"""
            return re.sub(pattern, rf"\g<1>{readable_version(old) if old else old}", text, count=1)
    return text


def with_readable_requirements(text: str, *, is_python: bool) -> str:
    def mended(match: re.Match[str]) -> str:
        is_quoted = text[match.start() - 1 : match.start()] in ("'", '"')
        old, new = match["text"], readable_requirement(match["text"])
        return match[0].replace(old, new) if (is_quoted or not is_python) and _reads(new) > _reads(old) else match[0]

    def python(match: re.Match[str]) -> str:
        return match[1] + readable_requirement(match[2])

    return _PYTHON.sub(python, _REQUIREMENT.sub(mended, text))


def without_old_pins(text: str, python: str) -> str:
    """Drop the upper limits that shut out this Python, or every NumPy or build tool that runs on it."""
    minor = min(max(int(python.split(".")[1]), min(_FIRST_NUMPY)), max(_FIRST_NUMPY))
    for name, first in {"numpy": _FIRST_NUMPY[minor], **(_FIRST_TOOLS if minor >= 12 else {})}.items():
        pin = rf"""(?im)((?:^[ \t]*|["']){name})({_CLAUSES})(?=[ \t]*(?:["'#]|\r?$))"""
        text = re.sub(pin, _lifted(Version(first)), text)
    return _PYTHON.sub(_lifted(Version(f"{python}.0")), text)


def _lifted(lowest: Version) -> Callable[[re.Match[str]], str]:
    def lift(match: re.Match[str]) -> str:
        try:
            limits = [each for each in SpecifierSet(match[2]) if each.operator in ("<", "<=", "==", "~=")]
            bounds = [(Version(each.version.removesuffix(".*")), each) for each in limits]
        except (InvalidSpecifier, InvalidVersion):
            return match[0]
        if not any(bound <= lowest and not each.contains(lowest) for bound, each in bounds):
            return match[0]
        floors = [each.version.removesuffix(".*") for each in SpecifierSet(match[2]) if each.operator[0] in ">=~"]
        return f"{match[1]}>={min(floors, key=Version, default='0')}"

    return lift


def _reads(text: str) -> bool:
    try:
        Requirement(text)
    except InvalidRequirement:
        return False
    return True
