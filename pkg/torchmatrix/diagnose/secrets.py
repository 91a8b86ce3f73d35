"""Take the credentials out of a line of a log, or out of variables, so that they can be shown and passed on."""

import os
import re
from collections.abc import Mapping

from torchmatrix.host.network import redact

_HIDDEN = "<secret>"
_NAMES = r"(?:token|secret|password|passwd|credentials?|signature|(?:api|access|private|secret)[_-]?key(?:[_-]?id)?)"
_SECRET_VARIABLE = re.compile(rf"{_NAMES}|(?<![a-z])(?:key|auth|authorization|pass|pwd|pat)s?(?![a-z])", re.IGNORECASE)
_AFTER_A_NAME = re.compile(
    rf"""({_NAMES}=["']?|[?&]sig=|--(?:password|token) |(?:authorization|-token): *(?:(?:bearer|basic|token) +)?)"""
    r"""[^\s&"']+""",
    re.IGNORECASE,
)
_BY_THEIR_FORM = re.compile(
    r"\b(?:(?:gh[pousr]_|github_pat_|glpat-|hf_|pypi-)[A-Za-z0-9_-]{20,}|A[KS]IA[A-Z0-9]{16}\b)|(?<=/t/)\w\w-[0-9a-f-]{36}"
)


def without_secrets(text: str) -> str:
    for name, value in os.environ.items():
        if len(value) >= 8 and re.search(f"{_NAMES}$", name, re.IGNORECASE):
            text = text.replace(value, _HIDDEN)
    return _BY_THEIR_FORM.sub(_HIDDEN, _AFTER_A_NAME.sub(rf"\1{_HIDDEN}", redact(text)))


def variables_without_secrets(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: _HIDDEN if _SECRET_VARIABLE.search(name) else without_secrets(variables[name]) for name in variables}
