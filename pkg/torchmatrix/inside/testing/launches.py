"""Which binaries launch kernels: compile `launches.c`, put it before the driver, and read what it wrote."""

from __future__ import annotations

import ctypes
import os
import re
import subprocess
from pathlib import Path

from ..gcc_specs import write_specs_without_rpath
from ..shared.testing import WATCHER, WatcherRequest

_DRIVER = "libcuda.so.1"
# The watcher may be compiled on another machine, so it has this placeholder for the driver's path.
_ROOM = "@" * 1024


class _Place(ctypes.Structure):
    _fields_ = [(name, ctypes.c_char_p) for name in ("file", "base", "symbol", "address")]


def main(request: WatcherRequest, work: str) -> None:
    write_specs_without_rpath(request.gcc, Path(work, "no-rpath.specs"))
    shared = [request.gcc, "-specs=./no-rpath.specs", "-shared", "-fPIC", "-s", "-O2", "-std=gnu11"]
    subprocess.run([*shared, f"-Wl,-soname,{_ROOM}", "-xc", os.devnull, "-o", "room.so"], cwd=work, check=True)
    source = str(Path(__file__).with_name("launches.c"))
    links = [f"-Wl,-soname,{_DRIVER}", "-Wl,--no-as-needed", "room.so", "-ldl"]
    subprocess.run([*shared, f'-DDRIVER="{_ROOM}"', source, *links, "-o", WATCHER], cwd=work, check=True)


def watch_launches(watcher: Path, folder: Path) -> dict[str, str]:
    """The variables under which programs load the watcher in the driver's place."""
    driver, place = ctypes.CDLL(_DRIVER), _Place()
    ctypes.CDLL("libdl.so.2").dladdr(driver.cuInit, ctypes.byref(place))
    content = watcher.read_bytes().replace(_ROOM.encode(), os.path.abspath(place.file).ljust(len(_ROOM), b"\0"))
    # The CUDA runtime detects an old driver by the functions that it lacks, so the watcher must lack them too.
    for name in set(re.findall(rb"(cu(?:Launch|GetProc)\w+)\0", content)):
        if not hasattr(driver, name.decode()):
            content = content.replace(name + b"\0", b"no" + name[2:] + b"\0")
    folder.mkdir()
    (folder / _DRIVER).write_bytes(content)
    return {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")]))}


def read_launches(folder: Path) -> dict[str, set[str]]:
    """For the real path of each binary that launched a kernel, the archs of the GPUs that it did so on."""
    log = folder / f"{_DRIVER}.launches"
    found: dict[str, set[str]] = {}
    for line in log.read_bytes().splitlines() if log.exists() else ():
        arch, _, binary = os.fsdecode(line).partition(" ")
        found.setdefault(binary, set()).add(arch)
    return found
