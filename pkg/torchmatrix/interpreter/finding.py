"""What `doctor` and `audit --python` report."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    cause: str
    """The id of the cause. It is the same as in `explain`, where that knows the fault."""
    evidence: str
    fix: str
    severity: Literal["error", "warning"] = "error"
    """An error is certain to cause a failure. A warning may cause one, or is about what could not be checked."""
