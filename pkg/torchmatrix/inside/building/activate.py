"""Put the wrapper in the compilers' place, and give the variables under which a build finds it."""

from __future__ import annotations

import os
import re
import shlex
import site
import subprocess
import sys
from pathlib import Path

from ..compiler import cached, prune
from ..compiler.cached.store import key_of
from ..compiler.settings import Settings
from ..gcc_specs import write_specs_without_rpath
from ..shared.building import Toolchain
from ..shared.layout import HEADERS, LAUNCHER, Layout
from ..shared.messages import write_message
from ..shared.resources import usable_resources
from .nvidia_libraries import link_nvidia_libraries

_HOST_TOOLS = {"gcc": "gcc", "cc": "gcc", "g++": "g++", "c++": "g++"}
# From glibc 2.35. nvcc's front end and the pruner touch most of a gigabyte, and small pages cost them up to a third.
_HUGE_PAGES = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=67108864:glibc.malloc.mmap_threshold=33554432"


def activate(
    toolchain: Toolchain, folder: Path, cache: Path, *, source: str | None, keep_archs: bool = False
) -> dict[str, str]:
    """Fill `folder`, which then serves for as long as it is kept. A wheel is built from `source`; a shell has none."""
    layout = toolchain.layout
    jobs = toolchain.jobs if toolchain.jobs_are_named else min(toolchain.jobs, usable_resources().jobs)
    names = [[sys.base_prefix + "/include", "include"], [layout.compilers, "compilers"], [layout.cuda_home, "cuda"]]
    names += [[path, "site-packages"] for path in site.getsitepackages()]
    names += [
        [str(folder / "cuda"), "cuda"],
        [str(folder / "include"), "include"],
        [HEADERS, "torchmatrix"],
        *([[source, "."]] if source else []),
    ]
    settings = Settings(
        layout=layout,
        policy=toolchain.policy,
        folder=str(folder),
        jobs=jobs,
        for_wheel=source is not None,
        python_prefix=sys.base_prefix,
        path_names=names,
        gcc=int(version_of(layout, "g++").split(".")[0]),
        cuda=version_of(layout, "nvcc"),
        tools=_tools(layout),
        cache=str(cache),
        keep_archs=keep_archs,
        cluster=toolchain.cluster,
    )
    (folder / "bin").mkdir(parents=True)
    write_message(str(folder / "wrapper.json"), settings)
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
        **dict.fromkeys(("MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL"), str(jobs + toolchain.remote_jobs)),
    }
    variables.pop("FORCE_CUDA", None)
    return {**variables, **toolchain.variables}


def version_of(layout: Layout, tool: str) -> str:
    flag = "--version" if tool == "nvcc" else "-dumpfullversion"
    return str(re.findall(r"(?:^|V)([0-9]+\.[0-9.]+)$", _output(layout.tool(tool), flag), re.MULTILINE)[0])


def _tools(layout: Layout) -> str:
    """The same in every engine, which the programs' own bytes are not: they hold the folder that they are in."""
    versions = [_output(layout.tool(tool), "--version") for tool in ("g++", "as", "nvcc")]
    return key_of(versions, *(file.read_bytes() for file in result_deciding_code()))


def result_deciding_code() -> list[Path]:
    """The modules that stand between a compiler's command and its cached result."""
    return sorted(file for room in (cached, prune) for file in Path(room.__path__[0]).glob("*.py"))


def write_stand_in(path: Path, module: str, request_file: str, *arguments: str, prologue: str = "") -> None:
    """A program that is really a module of `inside`."""
    words = [sys.executable, "-I", "-S", LAUNCHER, module, request_file, *arguments]
    path.write_text(f'#!/bin/sh\n{prologue}exec {" ".join(map(shlex.quote, words))} "$@"\n', encoding="utf-8")
    path.chmod(0o755)


def _shim(path: Path, tool: str, settings: Settings) -> None:
    tuning = "" if settings.policy.plain else f'export GLIBC_TUNABLES="${{GLIBC_TUNABLES:-{_HUGE_PAGES}}}"\n'
    prologue = f'{tuning}export TORCHMATRIX_CALLED_AS="$0"\n'
    write_stand_in(path, "compiler.main", f"{settings.folder}/wrapper.json", tool, prologue=prologue)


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
    archive = _output(layout.tool("g++"), "-print-file-name=libstdc++.a")
    (folder / "libstdc++.so").write_text(f'INPUT("{layout.libstdcxx}/lib/libstdc++.so.6" "{archive}" -lm)\n')
    write_specs_without_rpath(layout.tool("g++"), folder / "no-rpath.specs")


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
