"""What an interpreter and its machine have. It answers even when torch is absent or broken."""

from __future__ import annotations

import ctypes
import importlib
import os
import platform
import site
import sys
import sysconfig
from typing import Any

_MAJOR, _MINOR = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*


def main(job: dict[str, Any]) -> dict[str, Any]:
    return {
        "executable": sys.executable,
        "python": "{}.{}".format(*sys.version_info),
        "abi": sysconfig.get_config_var("SOABI"),
        "glibc": platform.libc_ver()[1] or None,
        "sites": [path for path in [*site.getsitepackages(), site.getusersitepackages()] if path in sys.path],
        "has_headers": os.path.exists(os.path.join(sysconfig.get_paths()["include"], "Python.h")),
        **torch_facts(),
        **gpu_facts(),
    }


def torch_facts() -> dict[str, Any]:
    try:
        torch = importlib.import_module("torch")
        return {
            "torch": str(torch.__version__),
            "cuda": torch.version.cuda,
            "cxx11_abi": bool(torch._C._GLIBCXX_USE_CXX11_ABI),
        }
    except Exception as error:
        absent = isinstance(error, ModuleNotFoundError) and error.name == "torch"
        return {"torch_error": None if absent else f"{type(error).__name__}: {error}"}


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
