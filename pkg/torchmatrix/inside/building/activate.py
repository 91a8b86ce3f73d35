"""Put the wrapper in the compilers' place, and give the variables under which a build finds it."""

from __future__ import annotations

import json
import os
import re
import shlex
import site
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..compiler.cached.store import key_of
from ..compiler.settings import Policy, Settings
from ..shared.layout import LAUNCHER, Layout
from ..shared.resources import usable_resources
from .nvidia_libraries import link_nvidia_libraries

_HOST_TOOLS = {"gcc": "gcc", "cc": "gcc", "g++": "g++", "c++": "g++"}
# From glibc 2.35. nvcc's front end and the pruner touch most of a gigabyte, and small pages cost them up to a third.
_HUGE_PAGES = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=67108864:glibc.malloc.mmap_threshold=33554432"


def activate(job: dict[str, Any], *, source: str | None, keep_archs: bool = False) -> dict[str, str]:
    """`source` is the folder that a wheel is built from; a shell has none."""
    layout, folder = Layout(**job["layout"]), Path(job["work"], "toolchain")
    jobs = job["jobs"] if job["jobs_are_named"] else min(job["jobs"], usable_resources().jobs)
    names = [[sys.base_prefix + "/include", "include"], [layout.compilers, "compilers"], [layout.cuda_home, "cuda"]]
    names += [[path, "site-packages"] for path in site.getsitepackages()]
    names += [
        [str(folder / "cuda"), "cuda"],
        [str(folder / "include"), "include"],
        *([[source, "."]] if source else []),
    ]
    settings = Settings(
        layout=layout,
        policy=Policy(**job["policy"]),
        folder=str(folder),
        jobs=jobs,
        for_wheel=source is not None,
        python_prefix=sys.base_prefix,
        path_names=names,
        gcc=int(version_of(layout, "g++").split(".")[0]),
        cuda=version_of(layout, "nvcc"),
        tools=_tools(layout),
        cache=str(Path(job["work"], "compiled")),
        keep_archs=keep_archs,
    )
    (folder / "bin").mkdir(parents=True)
    (folder / "wrapper.json").write_text(json.dumps(asdict(settings)), encoding="utf-8")
    for name, tool in _HOST_TOOLS.items():
        _shim(folder / "bin" / name, tool, settings)
    _cuda_home(folder / "cuda", settings)
    _old_libstdcxx(folder / "lib", layout)
    _python_headers(folder / "include")
    link_nvidia_libraries(folder / "include", folder / "nvidia", Path(layout.cuda_home))
    if settings.policy.system_libraries:
        # libstdc++ would find the machine's own, and with it a symbol of glibc 2.32.
        (folder / "include/sys").mkdir()
        constant = "static const char __libc_single_threaded __attribute__((__unused__)) = 0;"
        (folder / "include/sys/single_threaded.h").write_text(f"#pragma once\n{constant}\n")
    cuda_home = str(folder / "cuda")
    search = [folder / "bin", f"{cuda_home}/bin", os.path.dirname(layout.python), f"{layout.compilers}/bin"]
    variables = {
        **os.environ,
        "PATH": os.pathsep.join([*map(str, search), layout.with_utilities(os.environ.get("PATH", ""))]),
        "CC": str(folder / "bin/gcc"),
        "CXX": str(folder / "bin/g++"),
        "CUDACXX": f"{cuda_home}/bin/nvcc",
        "CMAKE_LIBRARY_PATH": f"{layout.sysroot}/usr/lib64",
        **dict.fromkeys(("CUDA_HOME", "CUDA_PATH", "CUDAHOME"), cuda_home),
        **dict.fromkeys(("MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL"), str(jobs)),
    }
    variables.pop("FORCE_CUDA", None)
    return {**variables, **job["variables"]}


def version_of(layout: Layout, tool: str) -> str:
    flag = "--version" if tool == "nvcc" else "-dumpfullversion"
    return str(re.findall(r"(?:^|V)([0-9]+\.[0-9.]+)$", _output(layout.tool(tool), flag), re.MULTILINE)[0])


def _tools(layout: Layout) -> str:
    """The same in every engine, which the programs' own bytes are not: they hold the folder that they are in."""
    versions = [_output(layout.tool(tool), "--version") for tool in ("g++", "as", "nvcc")]
    return key_of(versions, *(file.read_bytes() for file in sorted(Path(LAUNCHER).parent.glob("fast/*.py"))))


def _shim(path: Path, tool: str, settings: Settings) -> None:
    words = [sys.executable, "-I", "-S", LAUNCHER, "wrapper.main", f"{settings.folder}/wrapper.json", tool]
    tuning = "" if settings.policy.plain else f'export GLIBC_TUNABLES="${{GLIBC_TUNABLES:-{_HUGE_PAGES}}}"\n'
    path.write_text(f'#!/bin/sh\n{tuning}exec {" ".join(map(shlex.quote, words))} "$@"\n', encoding="utf-8")
    path.chmod(0o755)


def _cuda_home(home: Path, settings: Settings) -> None:
    """The toolkit again, but for nvcc: torch looks for that in CUDA_HOME and nowhere else."""
    real = Path(settings.layout.cuda_home)
    (home / "bin").mkdir(parents=True)
    for entry in [*real.iterdir(), *(real / "bin").iterdir()]:
        if entry.name not in ("bin", "nvcc"):
            (home / entry.relative_to(real)).symlink_to(entry)
    _shim(home / "bin/nvcc", "nvcc", settings)


def _old_libstdcxx(folder: Path, layout: Layout) -> None:
    """Link against gcc 7's libstdc++, which every supported system has, and take what it lacks from the archive.

    What comes from the archive is not hidden: where the process's libstdc++ has the same symbol, that one is used,
    so state such as the shared empty string of the old ABI exists once.
    """
    folder.mkdir()
    archive, specs = (_output(layout.tool("g++"), f"-print-file-name={name}") for name in ("libstdc++.a", "specs"))
    (folder / "libstdc++.so").write_text(f'INPUT("{layout.libstdcxx}/lib/libstdc++.so.6" "{archive}" -lm)\n')
    # conda's gcc writes its own folder into every RPATH.
    blocks = Path(specs).read_text().split("\n\n") if os.path.isabs(specs) else []
    changed = [re.sub(r"-rpath +/[^\s}]+", "", block).strip("\n") for block in blocks if "-rpath /" in block]
    (folder / "no-rpath.specs").write_text("".join(block + "\n\n" for block in changed))


def _python_headers(folder: Path) -> None:
    """What Python.h includes from outside its own folder, and the sysroot lacks."""
    debian = Path("/usr/include/x86_64-linux-gnu")
    (folder / debian.name).mkdir(parents=True)
    for headers in debian.glob("python3*"):
        (folder / debian.name / headers.name).symlink_to(headers)
    if sys.version_info[:2] < (3, 9):
        (folder / "crypt.h").touch()


def _output(*argv: str) -> str:
    return subprocess.check_output(argv, text=True).strip()
