"""What `doctor` and `audit --python` report."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    cause: str
    """An id: the one that `explain` gives the same fault, where it knows it."""
    evidence: str
    fix: str
    severity: Literal["error", "warning"] = "error"
    """An error will stop the thing asked about. A warning may, or could not be checked."""
