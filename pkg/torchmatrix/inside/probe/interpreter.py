"""What an interpreter and its machine have. It answers even when torch is absent or broken."""

from __future__ import annotations

import ctypes
import gc
import importlib
import os
import platform
import site
import sys
import sysconfig
from typing import Any

_MAJOR, _MINOR = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*


def main(job: dict[str, Any]) -> dict[str, Any]:
    paths = sysconfig.get_paths()
    return {
        "executable": sys.executable,
        "python": "{}.{}".format(*sys.version_info),
        "abi": sysconfig.get_config_var("SOABI"),
        "glibc": _glibc(),
        "sites": [path for path in [*site.getsitepackages(), site.getusersitepackages()] if path in sys.path],
        "has_headers": os.path.exists(os.path.join(paths["include"], "Python.h")),
        "path": [path for path in sys.path if os.path.isabs(path)],
        "markers": _markers(),
        "is_managed": sys.prefix == sys.base_prefix
        and os.path.exists(os.path.join(paths["stdlib"], "EXTERNALLY-MANAGED")),
        "target": paths["platlib"],
        "user_base": site.getuserbase() if site.ENABLE_USER_SITE else None,
        **({} if job.get("without_torch") else {**torch_facts(), "torch_site": _torch_site()}),
        **gpu_facts(),
        "library_path": _used_library_path(),
    }


def torch_facts() -> dict[str, Any]:
    try:
        torch = _import_quickly("torch")
        return {
            "torch": str(torch.__version__),
            "cuda": torch.version.cuda,
            "cxx11_abi": bool(torch._C._GLIBCXX_USE_CXX11_ABI),
        }
    except Exception as error:
        absent = isinstance(error, ModuleNotFoundError) and error.name == "torch"
        return {"torch_error": None if absent else f"{type(error).__name__}: {error}"}


def _import_quickly(name: str) -> Any:
    """torch makes a million objects and no garbage. The collector would go through them many times, and at exit."""
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.freeze()
        gc.enable()


def gpu_facts() -> dict[str, Any]:
    """From the driver itself, so that a torch which cannot use these GPUs does not hide them."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return {"gpus": []}
    version = _number(driver.cuDriverGetVersion)
    gpus = []
    for index in range(_number(driver.cuDeviceGetCount) if driver.cuInit(0) == 0 else 0):
        device, name = _number(driver.cuDeviceGet, index), ctypes.create_string_buffer(256)
        driver.cuDeviceGetName(name, len(name), device)
        major, minor = (_number(driver.cuDeviceGetAttribute, key, device) for key in (_MAJOR, _MINOR))
        gpus.append({"name": name.value.decode(), "arch": f"sm_{major}{minor}"})
    newest_cuda = f"{version // 1000}.{version % 1000 // 10}" if version else None
    return {"gpus": gpus, "driver": _driver_release(), "driver_cuda": newest_cuda}


def _glibc() -> str | None:
    try:
        return (os.confstr("CS_GNU_LIBC_VERSION") or "").partition(" ")[2] or None
    except (AttributeError, ValueError, OSError):
        return None


def _markers() -> dict[str, str]:
    """What a requirement's marker can ask, and the asking interpreter may answer otherwise."""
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


def _torch_site() -> str | None:
    file = getattr(sys.modules.get("torch"), "__file__", None)
    return os.path.dirname(os.path.dirname(file)) if file else None


def _number(function: Any, *arguments: int) -> int:
    answer = ctypes.c_int()
    function(ctypes.byref(answer), *arguments)
    return answer.value


def _driver_release() -> str | None:
    try:
        nvml = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return None
    text = ctypes.create_string_buffer(80)
    failed = nvml.nvmlInit_v2() or nvml.nvmlSystemGetDriverVersion(text, len(text))
    return None if failed else text.value.decode()
