"""The GPUs, from the driver itself, so that a torch which cannot use them does not hide them."""

from __future__ import annotations

import ctypes
from typing import Any

from ..shared.probing import Device, GpuFacts, GpuRequest

_MAJOR, _MINOR = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*


def main(request: GpuRequest, work: str) -> GpuFacts:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return GpuFacts()
    version = _number(driver.cuDriverGetVersion)
    gpus = []
    for index in range(_number(driver.cuDeviceGetCount) if driver.cuInit(0) == 0 else 0):
        device, name = _number(driver.cuDeviceGet, index), ctypes.create_string_buffer(256)
        driver.cuDeviceGetName(name, len(name), device)
        major, minor = (_number(driver.cuDeviceGetAttribute, key, device) for key in (_MAJOR, _MINOR))
        gpus.append(Device(name.value.decode(), f"sm_{major}{minor}"))
    newest_cuda = f"{version // 1000}.{version % 1000 // 10}" if version else None
    return GpuFacts(gpus, _driver_release(), newest_cuda)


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
