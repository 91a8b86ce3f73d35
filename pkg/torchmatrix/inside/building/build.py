"""Build the raw wheel from `source.tar`."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from ..compiler.ledger import ArchRequest, Ledger
from ..compiler.mend.repairs import PACKAGE_FOLDER
from ..compiler.mend.retarget import REFUSAL_FIX
from ..shared.building import (
    CompileCommand,
    CompilerCall,
    CompileRequest,
    CompileResult,
    Mending,
    PackageBuild,
    Refusal,
)
from ..shared.layout import LAUNCHER
from ..shared.messages import write_message
from .activate import activate, version_of, write_stand_in
from .attempt import Attempt, ledger_of
from .failed_build import Backend
from .layer import installed_in, make_layer, with_layer
from .usual_toolkit import redirect_scripts
from .watch import watch


@dataclass(frozen=True)
class _Made:
    wheel: Path | None
    calls: list[CompilerCall]
    mendings: list[Mending]
    refusal: Refusal | None


def main(request: CompileRequest, work: str) -> CompileResult:
    os.umask(0o022)
    layer = make_layer(Path(work, "layer"))
    made: list[_Made] = []
    for each in request.needs:
        print(f"torchmatrix: building {each.name} first, which this build needs", flush=True)
        made.append(_make(request, each, Path(work), f"needed/{len(made)}"))
        if made[-1].wheel is None:
            break
    else:
        made.append(_make(request, request.package, Path(work), "wheel"))
    last = made[-1]
    return CompileResult(
        wheel=last.wheel.name if last.wheel else None,
        refusal=last.refusal,
        calls=[call for each in made for call in each.calls],
        mendings=[mending for each in made for mending in each.mendings],
        installed=installed_in(layer),
        gcc=version_of(request.toolchain.layout, "g++"),
        nvcc=version_of(request.toolchain.layout, "nvcc"),
        commands=ledger_of(work).read(CompileCommand),
    )


def _make(request: CompileRequest, package: PackageBuild, work: Path, folder: str) -> _Made:
    system_path = request.toolchain.layout.with_utilities(os.environ.get("PATH", ""))
    attempt = Attempt(request.toolchain, package, request.setup_args, str(work / folder), system_path)
    code, ledger = _run(attempt, work, keep_archs=False)
    if ledger.archs_differ_by_file():
        print("torchmatrix: the project gives different files different archs; starting again with its own", flush=True)
        code, ledger = _run(attempt, work, keep_archs=True)
    too_low = [Refusal(each.refusal, REFUSAL_FIX) for each in ledger.read(ArchRequest) if each.refusal]
    refusal = next(iter([*too_low, *ledger.read(Refusal)]), None)
    calls = ledger.read(CompilerCall)
    skipped = _skipped(calls, work / "source.tar") if code == 0 else []
    for file in skipped:
        print(f"torchmatrix: error: {file} did not compile, and the project went on without it", flush=True)
    wheel = min((work / folder).glob("*.whl"), default=None) if code == 0 and not refusal and not skipped else None
    return _Made(wheel, calls, ledger.read(Mending), refusal)


def _skipped(calls: list[CompilerCall], sources: Path) -> list[str]:
    """The CUDA sources of an optional extension that failed. A file written just to try a flag is none."""
    failed = {call.file for call in calls if call.targets} - {call.file for call in calls if not call.failed}
    if not failed:
        return []
    with tarfile.open(sources) as archive:
        return sorted(failed.intersection(archive.getnames()))


def _run(attempt: Attempt, work: Path, *, keep_archs: bool) -> tuple[int, Ledger]:
    """From a fresh copy of the sources. Returns the backend's exit code."""
    source, package = work / "source", attempt.package
    shutil.rmtree(work / "toolchain", ignore_errors=True)
    for fresh in (source, work / "tmp", Path(attempt.wheel_folder)):
        shutil.rmtree(fresh, ignore_errors=True)
        fresh.mkdir(parents=True)
    subprocess.run(["tar", "-xf", "source.tar", "-C", "source", "--no-same-owner"], cwd=work, check=True)
    here = source / package.subdirectory
    active = activate(
        attempt.toolchain, work / "toolchain", work / "compiled", source=str(source), keep_archs=keep_archs
    )
    variables = {
        "TMPDIR": str(work / "tmp"),
        # A repository around the cache is not the project's.
        "GIT_CEILING_DIRECTORIES": str(work),
        # A new torch puts ccache before the compilers if it finds one, and a workspace has no use for its cache.
        "CCACHE_DISABLE": "1",
        # CMake 4 refuses a project that names a minimum below this.
        "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
        PACKAGE_FOLDER: str(here),
        **({"SETUPTOOLS_SCM_PRETEND_VERSION": package.scm_version} if package.scm_version else {}),
        **with_layer(active, work / "layer"),
    }
    _add_needed(sorted(work.glob("needed/*/*.whl")), source / ".needed", variables)
    if "cuda_path" in attempt.toolchain.policy.mend:
        variables.update(redirect_scripts(source, work / "toolchain"))
    file = str(work / "attempt.json")
    write_message(file, attempt)
    if "gpu" in attempt.toolchain.policy.mend:
        write_stand_in(work / "toolchain/bin/nvidia-smi", "building.nvidia_smi", file)
    if package.history:
        write_stand_in(work / "toolchain/bin/git", "building.git", file)
    ledger = ledger_of(str(work))
    argv = [attempt.toolchain.layout.python, "-u", LAUNCHER, "building.backend", file]
    Backend(argv, str(here), variables).remember(str(work))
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
