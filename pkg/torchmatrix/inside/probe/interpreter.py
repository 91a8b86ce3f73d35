"""What an interpreter and its machine have. It answers even when torch is absent or broken."""

from __future__ import annotations

import gc
import importlib
import os
import platform
import site
import sys
import sysconfig
from typing import Any

from ..shared.probing import GpuRequest, ProbeRequest, ProbeResult, PythonFacts, TorchFacts
from . import gpus


def main(request: ProbeRequest, work: str) -> ProbeResult:
    # These two come first, so that `library_path` sees what they load.
    torch = torch_facts() if request.with_torch else TorchFacts()
    machine = gpus.main(GpuRequest(), work)
    paths = sysconfig.get_paths()
    python = PythonFacts(
        executable=sys.executable,
        python="{}.{}".format(*sys.version_info),
        abi=sysconfig.get_config_var("SOABI"),
        glibc=_glibc(),
        sites=[path for path in [*site.getsitepackages(), site.getusersitepackages()] if path in sys.path],
        has_headers=os.path.exists(os.path.join(paths["include"], "Python.h")),
        path=[path for path in sys.path if os.path.isabs(path)],
        library_path=_used_library_path(),
        markers=_markers(),
        target=paths["platlib"],
        is_managed=sys.prefix == sys.base_prefix and os.path.exists(f"{paths['stdlib']}/EXTERNALLY-MANAGED"),
        user_base=site.getuserbase() if site.ENABLE_USER_SITE else None,
    )
    return ProbeResult(python, torch, machine)


def torch_facts() -> TorchFacts:
    try:
        torch = _import_quickly("torch")
        folder = os.path.dirname(os.path.dirname(torch.__file__))
        return TorchFacts(str(torch.__version__), torch.version.cuda, bool(torch._C._GLIBCXX_USE_CXX11_ABI), folder)
    except Exception as error:
        absent = isinstance(error, ModuleNotFoundError) and error.name == "torch"
        return TorchFacts(error=None if absent else f"{type(error).__name__}: {error}")


def _import_quickly(name: str) -> Any:
    """Import with the garbage collector off. torch makes a million objects, and scanning them again is slow."""
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.freeze()
        gc.enable()


def _glibc() -> str | None:
    try:
        return (os.confstr("CS_GNU_LIBC_VERSION") or "").partition(" ")[2] or None
    except (AttributeError, ValueError, OSError):
        return None


def _markers() -> dict[str, str]:
    """This interpreter's values for the environment markers that may differ from those of torchmatrix's own Python."""
    return {
        "python_version": "{}.{}".format(*sys.version_info),
        "python_full_version": "{}.{}.{}".format(*sys.version_info),
        "implementation_version": "{}.{}.{}".format(*sys.implementation.version),
        "platform_machine": platform.machine(),
        "platform_system": platform.system(),
    }


def _used_library_path() -> list[str]:
    try:
        with open("/proc/self/maps", errors="replace") as maps:
            used = {os.path.dirname(line[line.index("/") :].rstrip("\n")) for line in maps if "/" in line}
    except OSError:
        return []
    named = filter(os.path.isabs, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    return [folder for folder in named if os.path.realpath(folder) in used]
