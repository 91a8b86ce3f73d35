"""Say why a machine cannot run an arch's PTX, if it cannot."""

from __future__ import annotations

from .probing import GpuFacts


def why_not_ptx(arch: str, cuda: str, machine: GpuFacts) -> str | None:
    if not machine.gpus:
        return "no GPU"
    gpu, driver = machine.gpus[0].arch, machine.driver_cuda
    if int(arch[3:]) > int(gpu[3:]):
        return f"{arch} is newer than this GPU ({gpu})"
    if driver and _numbers(driver) < _numbers(cuda):
        return f"this driver compiles PTX up to CUDA {driver}, and the wheel has CUDA {cuda}"
    return None


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
