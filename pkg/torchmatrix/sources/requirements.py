"""Read a requirements file, as pip does."""

import codecs
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.markers import InvalidMarker, Marker
from packaging.requirements import InvalidRequirement, Requirement

from torchmatrix.errors import BadInput
from torchmatrix.host.network import redact
from torchmatrix.inside.shared.old_metadata import readable_requirement

_OPTION = re.compile(r"(-[a-z]|--[a-z-]+)[\s=]*(.*)")
_OWN_OPTION = re.compile(r"\s(--(?:hash|global-option|install-option|config-settings))\b")
_OF_INDEX = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links", "--no-index")
_NAMED = re.compile(r"([\w.-]+(?:\[[^\]]*\])?)\s*@\s*(\S.*)")
_PLACE = re.compile(r"[\w+]+:|[./~]|[^<>=!~;@\[]*(/|\.(tar\.gz|zip|whl)$)")


@dataclass(frozen=True)
class Line:
    place: str
    """The file and the line's number."""
    wanted: Requirement | str
    """A package of an index, or a path or URL."""
    name: str = ""
    """What the line calls a path or URL, with any extras."""
    marker: Marker | None = None
    editable: bool = False


def read_requirements(file: Path, warn: Callable[[str], None]) -> list[Line]:
    lines, hashed = [], []
    for place, whole in _with_included(file, ()):
        text, *own_options = _OWN_OPTION.split(whole)
        passed_over = own_options[::2]
        if (option := _OPTION.fullmatch(text := text.strip())) is None:
            lines.append(_line(text, place))
        elif option[1] in ("-e", "--editable"):
            lines.append(_line(option[2], place, editable=True))
        else:
            passed_over.insert(0, option[1])
        for name in dict.fromkeys(passed_over):
            if name in ("--hash", "--require-hashes"):
                hashed.append(place)
            else:
                warn(f"{place}: {name} is passed over" + "; PIP_INDEX_URL names another index" * (name in _OF_INDEX))
    if hashed:
        fix = "To have them checked, install those lines first with `pip install --require-hashes`"
        warn(f"{hashed[0]}: hashes are not checked, here or on any other line. {fix}")
    return lines


def _with_included(file: Path, within: tuple[Path, ...]) -> Iterator[tuple[str, str]]:
    """Each line and its place, with the lines of another file where `-r` names one."""
    if file.resolve() in within:
        raise BadInput("it includes itself", "Take out that `-r` line.", place=str(file))
    for number, text in _logical_lines(file):
        if (option := _OPTION.fullmatch(text)) and option[1] in ("-r", "--requirement"):
            yield from _with_included(file.parent / option[2], (*within, file.resolve()))
        else:
            yield f"{file}:{number}", text


def _logical_lines(file: Path) -> Iterator[tuple[int, str]]:
    try:
        data = file.read_bytes()
    except OSError as error:
        raise BadInput(f"cannot read it: {error.strerror}", "Name a requirements file.", place=str(file)) from None
    # PowerShell's `pip freeze >` writes UTF-16.
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    pending, first = "", 0
    for number, line in enumerate([*data.decode(encoding, "replace").splitlines(), ""], 1):
        first, line = first if pending else number, re.sub(r"(^|\s)#.*", "", line).rstrip()
        pending += line.removesuffix("\\")
        if not line.endswith("\\"):
            text = re.sub(r"\$\{(\w+)\}", lambda match: os.environ.get(match[1], match[0]), pending)
            if text := text.strip():
                yield first, text
            pending = ""


def _line(text: str, place: str, *, editable: bool = False) -> Line:
    named = _NAMED.fullmatch(text)
    try:
        if named or editable or _PLACE.match(text):
            location, *marker = re.split(r"\s*;\s+|\s+;\s*", named[2] if named else text, maxsplit=1)
            egg = re.search(r"[#&]egg=([\w.-]+)", location)
            name = named[1] if named else egg[1] if egg else ""
            return Line(place, location, name, Marker(marker[0]) if marker else None, editable)
        try:
            wanted = Requirement(text)
        except InvalidRequirement:
            wanted = Requirement(readable_requirement(text))
    except (InvalidRequirement, InvalidMarker):
        raise BadInput(f"{redact(text)!r} is not a requirement", "Correct it.", place=place) from None
    return Line(place, wanted, marker=wanted.marker)
