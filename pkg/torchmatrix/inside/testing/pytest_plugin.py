"""A plug-in, copied beside the tests, that makes each pytest run write JUnit XML and report where it is."""

from __future__ import annotations

import os
from typing import Any


def pytest_cmdline_main(config: Any) -> None:
    # A pytest that a test starts, or a worker of xdist, is not a run of its own.
    folder = os.environ.pop("TORCHMATRIX_REPORTS", None)
    if folder and hasattr(config.option, "xmlpath"):
        config.option.xmlpath = config.option.xmlpath or os.path.join(folder, f"{os.getpid()}.xml")
        with open(os.path.join(folder, "paths"), "a", encoding="utf-8") as paths:
            paths.write(os.path.abspath(config.option.xmlpath) + "\n")
