"""Versions and requirements as installers can read them."""

from __future__ import annotations

import re

# PEP 440.
_VERSION = re.compile(
    r"v?(\d+!)?\d+(\.\d+)*([-_.]?(alpha|beta|preview|pre|a|b|c|rc)[-_.]?\d*)?(-\d+|[-_.]?(post|rev|r)[-_.]?\d*)?"
    r"([-_.]?dev[-_.]?\d*)?(?P<local>\+[a-z0-9]+([-_.][a-z0-9]+)*)?",
    re.I,
)


def readable_version(text: str) -> str:
    """What cannot be read becomes a local label: 1.0-cuda_final is 1.0+cuda.final."""
    if _VERSION.fullmatch(text.strip()):
        return text
    release = re.match(r"\s*[vV]?([0-9]+(?:\.[0-9]+)*)", text)
    label = ".".join(re.findall(r"[a-z0-9]+", text[release.end() if release else 0 :].lower()))
    return (release[1] if release else "0") + (f"+{label}" if label else "")


def readable_requirement(text: str) -> str:
    """Put right what older tools let pass: `>=1.1.*`, `>=1.7+cu110`, `>=1 <2`, `=1.0`, and a URL with `#egg=`."""
    url = re.fullmatch(r"\s*(?:-e\s+)?(\w+(?:\+\w+)?://\S*[#&]egg=([\w.-]*\w)\S*)\s*", text)
    if url:
        return f"{url[2]} @ {url[1]}"
    wanted, semicolon, marker = text.partition(";")
    wanted = re.sub(r"(?<=\w)(\s*)=(?=\s*[0-9])", r"\1==", wanted).replace("=>", ">=")
    wanted = re.sub(r"([<>~]=?\s*[0-9][\w.]*?)(?:\.\*|\.x|\+[\w.]+|\.)(?![\w.*])", r"\1", wanted)
    wanted = re.sub(r"([<>=]\s*[0-9][\w.*]*)\s*(?=[<>!~=])", r"\1,", wanted)
    return wanted + semicolon + marker
