"""What is done once before a combination's tests: find the GPUs, and compile what watches their launches."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..probe.interpreter import gpu_facts
from ..shared.layout import Layout
from .launches import compile_watcher


def main(job: dict[str, Any]) -> dict[str, Any]:
    facts = gpu_facts()
    if "layout" in job and (facts["gpus"] or job.get("for_bundle")):
        compile_watcher(Layout(**job["layout"]).tool("gcc"), Path(job["work"]))
    return {"driver": None, "driver_cuda": None, **facts}
