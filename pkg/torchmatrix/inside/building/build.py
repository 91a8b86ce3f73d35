"""Build the raw wheel from `source.tar`."""

from __future__ import annotations

import json
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..compiler.ledger import Ledger
from ..compiler.mend.repairs import PACKAGE_FOLDER
from ..compiler.mend.retarget import REFUSAL_FIX
from ..shared.layout import LAUNCHER, Layout
from .activate import activate, version_of
from .layer import installed_in, make_layer, with_layer
from .watch import COMPILED, watch

__all__ = ["COMPILED", "main"]


@dataclass(frozen=True)
class _Made:
    wheel: Path | None
    compiles: list[dict[str, Any]]
    adjustments: list[dict[str, Any]]
    refusal: str


def main(job: dict[str, Any]) -> dict[str, Any]:
    work, layout = Path(job["work"]), Layout(**job["layout"])
    package = job["package"]
    os.umask(0o022)
    layer = make_layer(work / "layer")
    made: list[_Made] = []
    for each in package["needs"]:
        print(f"torchmatrix: building {each['name']} first, which this build needs", flush=True)
        made.append(_make(job, each, work / "needed" / str(len(made))))
        if made[-1].wheel is None:
            break
    else:
        made.append(_make(job, package, work / "wheel"))
    last = made[-1]
    return {
        "wheel": last.wheel and last.wheel.name,
        "refusal": [last.refusal, REFUSAL_FIX] if last.refusal else None,
        "compiles": [record for each in made for record in each.compiles],
        "adjustments": [record for each in made for record in each.adjustments],
        "installed": installed_in(layer),
        "gcc": version_of(layout, "g++"),
        "nvcc": version_of(layout, "nvcc"),
    }


def _make(job: dict[str, Any], package: dict[str, Any], folder: Path) -> _Made:
    code, ledger = _attempt(job, package, folder, keep_archs=False)
    if ledger.archs_differ_by_file():
        print("torchmatrix: the project gives different files different archs; starting again with its own", flush=True)
        code, ledger = _attempt(job, package, folder, keep_archs=True)
    refusal = next(filter(None, (record["refusal"] for record in ledger.read("archs").values())), "")
    compiles = list(ledger.read("compile").values())
    skipped = _skipped(compiles, Path(job["work"], "source.tar")) if code == 0 else []
    for file in skipped:
        print(f"torchmatrix: error: {file} did not compile, and the project went on without it", flush=True)
    wheel = min(folder.glob("*.whl"), default=None) if code == 0 and not refusal and not skipped else None
    return _Made(wheel, compiles, list(ledger.read("adjustment").values()), refusal)


def _skipped(compiles: list[dict[str, Any]], sources: Path) -> list[str]:
    """The CUDA sources of an optional extension that failed. A file written just to try a flag is none."""
    tried = {record["file"] for record in compiles if record["targets"]}
    failed = tried - {record["file"] for record in compiles if not record["failed"]}
    if not failed:
        return []
    with tarfile.open(sources) as archive:
        return sorted(failed.intersection(archive.getnames()))


def _attempt(job: dict[str, Any], package: dict[str, Any], folder: Path, *, keep_archs: bool) -> tuple[int, Ledger]:
    work = Path(job["work"])
    source = work / "source"
    shutil.rmtree(work / "toolchain", ignore_errors=True)
    for fresh in (source, work / "tmp", folder):
        shutil.rmtree(fresh, ignore_errors=True)
        fresh.mkdir(parents=True)
    subprocess.run(["tar", "-xf", "source.tar", "-C", "source", "--no-same-owner"], cwd=work, check=True)
    here = source / package["subdirectory"]
    variables = {
        "TMPDIR": str(work / "tmp"),
        # A repository around the cache is not the project's.
        "GIT_CEILING_DIRECTORIES": str(work),
        # CMake 4 refuses a project that names a minimum below this.
        "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
        PACKAGE_FOLDER: str(here),
        **({"SETUPTOOLS_SCM_PRETEND_VERSION": package["scm"]["version"]} if package["scm"] else {}),
        **with_layer(activate(job, source=str(source), keep_archs=keep_archs), work / "layer"),
    }
    _add_needed(sorted(work.glob("needed/*/*.whl")), source / ".needed", variables)
    own_job = work / "backend.json"
    system_path = Layout(**job["layout"]).with_utilities(os.environ.get("PATH", ""))
    own = {"package": package, "wheel_folder": str(folder), "system_path": system_path}
    own_job.write_text(json.dumps({**job, **own}), encoding="utf-8")
    stand_ins = {"nvidia-smi": "gpu" in job["policy"]["mend"], "git": package["history"]}
    for program in (program for program, is_wanted in stand_ins.items() if is_wanted):
        _stand_in(work / "toolchain/bin" / program, own_job)
    ledger = Ledger(str(work / "toolchain"))
    argv = [job["layout"]["python"], "-u", LAUNCHER, "backend", str(own_job)]
    return watch(subprocess.Popen(argv, cwd=here, env=variables), ledger, sys.stdout), ledger


def _add_needed(wheels: list[Path], site: Path, variables: dict[str, str]) -> None:
    """Among the sources, whose path does not show in a binary."""
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(site)
    if wheels:
        folders = [site, *site.glob("*.data/p*lib")]
        for name in ("PYTHONPATH", "CMAKE_PREFIX_PATH"):
            variables[name] = os.pathsep.join(filter(None, [*map(str, folders), variables.get(name)]))


def _stand_in(path: Path, job: Path) -> None:
    words = [sys.executable, "-I", "-S", LAUNCHER, path.name.replace("-", "_"), str(job)]
    path.write_text(f'#!/bin/sh\nexec {" ".join(map(shlex.quote, words))} "$@"\n', encoding="utf-8")
    path.chmod(0o755)
