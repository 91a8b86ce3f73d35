"""Whether this interpreter's torch has the libraries and symbols that some binaries need.

The loader itself is asked, by name, so the binaries need not be loaded. They are loaded too if their wheel is given.
"""

from __future__ import annotations

import ctypes
import glob
import os
import sys
import zipfile

from ..shared.probing import BinaryNeeds, LinkageRequest, LinkageResult, LoadReport
from .interpreter import torch_facts

_DRIVER_LIBRARIES = {"libcuda.so.1": "cu", "libnvidia-ml.so.1": "nvml"}
"""The driver's libraries, each with the prefix of its symbols. A machine without a GPU has neither."""


def main(request: LinkageRequest, work: str) -> LinkageResult:
    torch = torch_facts()
    if torch.version is None:
        return LinkageResult(torch, {})
    reports = {binary.path: _check(binary, request.cuda_home) for binary in request.binaries}
    if request.wheel:
        folder = os.path.join(work, "unpacked")
        with zipfile.ZipFile(os.path.join(work, request.wheel)) as wheel:
            wheel.extractall(folder)
        for binary in request.binaries:
            if binary.is_library and reports[binary.path] == LoadReport():
                error = _load(os.path.join(folder, binary.path)).replace(folder + "/", "")
                reports[binary.path] = LoadReport(load_error=error)
    return LinkageResult(torch, reports)


def _check(binary: BinaryNeeds, cuda_home: str | None) -> LoadReport:
    libraries = {name: _open(name, cuda_home, binary.folders) for name in binary.libraries}
    absent = [name for name, library in libraries.items() if library is None]
    unchecked = tuple(_DRIVER_LIBRARIES[name] for name in absent if name in _DRIVER_LIBRARIES)
    scope = [ctypes.CDLL(None), *filter(None, libraries.values())]
    # glibc keeps some symbols, like those that -ffast-math once called, only under their old version.
    versions = binary.versions
    by_version = {symbol for symbol, version in versions.items() if _has_version(scope, symbol, version)}
    missing = [
        symbol
        for symbol in binary.symbols
        if not (symbol.startswith(unchecked) or symbol in by_version or any(_has(library, symbol) for library in scope))
    ]
    unmet = {version for symbol, version in versions.items() if symbol not in by_version}
    return LoadReport(
        missing_libraries=[name for name in absent if name not in _DRIVER_LIBRARIES],
        missing_symbols={symbol: _demangle(symbol) for symbol in missing},
        missing_versions=sorted(version for version in unmet if version.startswith(("GLIBCXX_", "CXXABI_"))),
        lacks_driver=bool(unchecked),
    )


def _open(soname: str, cuda_home: str | None, own_folders: list[str]) -> ctypes.CDLL | None:
    torch = os.path.dirname(sys.modules["torch"].__file__ or "")
    folders = ["", f"{torch}/lib", *glob.glob(glob.escape(os.path.dirname(torch)) + "/nvidia/*/lib")]
    # conda keeps CUDA's libraries beside Python's own.
    folders += [os.path.join(sys.prefix, "lib"), *own_folders]
    candidates = [os.path.join(folder, soname) for folder in folders]
    if cuda_home:
        candidates += [f"{cuda_home}/lib64/{soname}", f"{cuda_home}/lib64/stubs/{soname.partition('.so')[0]}.so"]
    for candidate in candidates:
        try:
            return ctypes.CDLL(candidate)
        except OSError:
            continue
    return None


def _has(library: ctypes.CDLL, symbol: str) -> bool:
    try:
        library[symbol]
    except AttributeError:
        return False
    return True


def _has_version(scope: list[ctypes.CDLL], symbol: str, version: str) -> bool:
    lookup = scope[0].dlvsym
    lookup.argtypes, lookup.restype = [ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p], ctypes.c_void_p
    return any(lookup(library._handle, symbol.encode(), version.encode()) for library in scope)


def _demangle(symbol: str) -> str:
    demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    demangle.restype = ctypes.c_char_p
    readable = demangle(symbol.encode(), None, None, None) if symbol.startswith("_Z") else None
    return readable.decode() if readable else symbol


def _load(path: str) -> str:
    """Load a binary in a child process, since it may crash or register the same operators as another one."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        os.dup2(writer, 2)
        try:
            ctypes.CDLL(path, os.RTLD_NOW)
        except OSError as error:
            os.write(2, str(error).encode())
            os._exit(1)
        os._exit(0)
    os.close(writer)
    with open(reader, errors="replace") as pipe:
        said = " ".join(pipe.read().split())[:500]
    status = os.waitpid(child, 0)[1]
    return (said or f"the process ended with signal {os.WTERMSIG(status)}") if status else ""
