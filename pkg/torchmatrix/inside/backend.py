"""Call a project's PEP 517 backend, without isolation, so that it builds against this environment's torch."""

from __future__ import annotations

import functools
import importlib
import os
import sys
from typing import Any

from .pretend import pretend_gpu, pretend_usual_toolkit
from .wrapper.ledger import Ledger


def main(job: dict[str, Any]) -> int:
    ledger, mend = Ledger(os.path.join(job["work"], "toolchain")), job["policy"]["mend"]
    if "gpu" in mend:
        pretend_gpu(importlib.import_module("torch"), job["policy"]["targets"][0], ledger)
    if "cuda_path" in mend:
        pretend_usual_toolkit(importlib.import_module("torch.utils.cpp_extension"), ledger)
    sys.path[:0] = map(os.path.abspath, job["backend_path"])
    sys.argv[1:] = []
    module, _, attributes = job["backend"].partition(":")
    backend: Any = functools.reduce(getattr, filter(None, attributes.split(".")), importlib.import_module(module))
    backend.build_wheel(os.path.join(job["work"], "wheel"))
    return 0
