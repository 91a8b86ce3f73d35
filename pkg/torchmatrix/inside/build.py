"""Build the raw wheel from `source.tar`."""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from .activate import activate, version_of
from .layout import LAUNCHER, Layout
from .wrapper.ledger import Ledger

COMPILED = "torchmatrix: compiled "


def main(job: dict[str, Any]) -> dict[str, Any]:
    work, layout = Path(job["work"]), Layout(**job["layout"])
    code, ledger = _attempt(job, keep_archs=False)
    if ledger.archs_differ_by_file():
        print("torchmatrix: the project gives different files different archs; starting again with its own", flush=True)
        code, ledger = _attempt(job, keep_archs=True)
    wheels = sorted(path.name for path in (work / "wheel").glob("*.whl"))
    return {
        "wheel": wheels[0] if wheels and code == 0 else None,
        "compiles": list(ledger.read("compile").values()),
        "adjustments": list(ledger.read("adjustment").values()),
        "gcc": version_of(layout, "g++"),
        "nvcc": version_of(layout, "nvcc"),
    }


def _attempt(job: dict[str, Any], *, keep_archs: bool) -> tuple[int, Ledger]:
    work = Path(job["work"])
    for name in ("source", "wheel", "tmp", "toolchain"):
        shutil.rmtree(work / name, ignore_errors=True)
    os.umask(0o022)
    for name in ("source", "wheel", "tmp"):
        (work / name).mkdir()
    subprocess.run(["tar", "-xf", "source.tar", "-C", "source", "--no-same-owner"], cwd=work, check=True)
    variables = {"TMPDIR": str(work / "tmp"), **activate(job, source=str(work / "source"), keep_archs=keep_archs)}
    ledger = Ledger(str(work / "toolchain"))
    argv = [job["layout"]["python"], "-u", LAUNCHER, "backend", str(work / "build.json")]
    backend = subprocess.Popen(argv, cwd=work / "source" / job["subdirectory"], env=variables)
    report = _Report(ledger)
    while True:
        try:
            return backend.wait(0.3), ledger
        except subprocess.TimeoutExpired:
            continue
        finally:
            report.print_news()


class _Report:
    """ninja holds a compiler's output back until it ends, and make hides it, so the build speaks for the wrappers."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._known: dict[str, dict[str, Any]] = {}
        self._notes: set[str] = set()

    def print_news(self) -> None:
        for record in self._news("adjustment"):
            if record["note"] not in self._notes:
                self._notes.add(record["note"])
                print(f"torchmatrix: adjusted: {record['note']}", flush=True)
        for record in self._news("compile"):
            if record["phase"] == "compile" and not record["failed"]:
                print(f"{COMPILED}{record['file']} ({record['how']}, {record['seconds']:.1f} s)", flush=True)

    def _news(self, kind: str) -> list[dict[str, Any]]:
        news = self._ledger.read(kind, self._known)
        self._known.update(news)
        return list(news.values())
