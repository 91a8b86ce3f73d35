"""Whether a wheel fits a machine, by what the wheel says of itself. `install`, `doctor` and `audit` all ask here."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from packaging.specifiers import InvalidSpecifier
from packaging.tags import Tag

from torchmatrix.compat.arch import GpuCode
from torchmatrix.compat.running import driver_lacks, serving_code
from torchmatrix.compat.torch_versions import TorchVersions
from torchmatrix.compat.versions import cuda_serves, order
from torchmatrix.interpreter.finding import Finding
from torchmatrix.interpreter.probe import Interpreter
from torchmatrix.wheels.tags import abi_tag, admits, allows, pythons_named


@dataclass(frozen=True)
class WheelNeeds:
    """What a wheel requires of a machine. A field that is empty or None is unknown, and rules nothing out."""

    tags: frozenset[Tag]
    requires_python: str
    processors: frozenset[str]
    glibc: str
    torch: TorchVersions | None
    cuda: str | None
    cxx11_abi: bool | None
    code: GpuCode
    is_stable: bool = False
    """Whether it uses only torch's stable ABI, which is C, and so outlives the torch and the CUDA of its label."""


def misfits(needs: WheelNeeds, machine: Interpreter) -> list[Finding]:
    return [finding for check in (_torch, _python, _platform, _gpus) for finding in check(needs, machine)]


def build_it_here(machine: Interpreter) -> str:
    """The advice to build from source, worded as the end of a sentence."""
    return f"build it here: `torchmatrix install --from PROJECT --python {machine.executable}`."


def take_other_torchs(machine: Interpreter) -> str:
    build = f"torch {machine.torch_release} and CUDA {machine.cuda_release}"
    return f"Take the wheel for {build}, or {build_it_here(machine)}"


def take_other_pythons(machine: Interpreter) -> str:
    return f"Take the wheel for Python {machine.python}, or {build_it_here(machine)}"


def _torch(needs: WheelNeeds, machine: Interpreter) -> Iterator[Finding]:
    if machine.torch is None:
        return
    fix, is_served = take_other_torchs(machine), needs.torch is None or machine.torch in needs.torch
    if not is_served:
        yield Finding("torch-abi-mismatch", f"it is for torch {needs.torch}, and this is {machine.torch_release}", fix)
    if needs.cuda and machine.cuda_release and not _serves_cuda(needs, needs.cuda, machine.cuda_release):
        evidence = f"it is for CUDA {needs.cuda}, and this torch is for {machine.cuda_release}"
        is_same_major = order(needs.cuda)[0] == order(machine.cuda_release)[0]
        yield Finding("cuda-torch-mismatch", evidence, fix, "warning" if is_same_major else "error")
    elif is_served and not needs.is_stable and needs.cxx11_abi not in (None, machine.cxx11_abi):
        theirs, ours = ("the C++11", "the older") if needs.cxx11_abi else ("the pre-C++11", "the C++11")
        yield Finding("cxx11-abi-mismatch", f"it has {theirs} ABI, and this build of torch has {ours} one", fix)


def _serves_cuda(needs: WheelNeeds, own: str, other: str) -> bool:
    return own == other or (needs.is_stable and cuda_serves(own, other))


def _python(needs: WheelNeeds, machine: Interpreter) -> Iterator[Finding]:
    abi = abi_tag(machine.abi)
    if needs.tags and not admits(needs.tags, machine.python, abi):
        evidence = f"it is for {pythons_named(needs.tags)}, and this is {machine.python} ({abi})"
        yield Finding("python-mismatch", evidence, take_other_pythons(machine))
        return
    # A Requires-Python that cannot be parsed is ignored, as installers ignore it.
    with suppress(InvalidSpecifier):
        if not allows(needs.requires_python, machine.full_python):
            evidence = f"it needs Python {needs.requires_python}, and this is {machine.full_python}"
            yield Finding("python-mismatch", evidence, "Take another version of it, or another Python.")


def _platform(needs: WheelNeeds, machine: Interpreter) -> Iterator[Finding]:
    processor = machine.markers.get("platform_machine", "x86_64")
    if foreign := sorted(needs.processors - {processor}):
        evidence = f"it is for {foreign[0]}, and this machine is {processor}"
        yield Finding("platform-mismatch", evidence, f"Take the wheel for {processor}, or {build_it_here(machine)}")
    if order(needs.glibc) > order(machine.glibc or "0"):
        evidence = f"it needs glibc {needs.glibc}, and this machine has {machine.glibc or 'none'}"
        yield Finding("glibc-too-old", evidence, f"Use a newer system, or {build_it_here(machine)}")


def _gpus(needs: WheelNeeds, machine: Interpreter) -> Iterator[Finding]:
    driver = f"this machine's is {machine.driver or f'for CUDA {machine.driver_cuda}'}"
    cuda, or_build = needs.cuda or machine.cuda_release, f", or {build_it_here(machine)}"
    if needed := needs.cuda and driver_lacks(needs.cuda, machine.driver_cuda):
        yield Finding("driver-too-old", f"it needs {needed}, and {driver}", f"Install {needed}.")
    for_ptx = cuda and driver_lacks(cuda, machine.driver_cuda, for_ptx=True)
    for gpu in dict.fromkeys(machine.gpus):
        card, serving = f"the {gpu.name} ({gpu.arch})", serving_code(needs.code, gpu.arch)
        if serving is None:
            evidence = f"it has no code for {card}: it holds {needs.code}"
            yield Finding("no-kernel-image", evidence, f"Take a wheel with {gpu.arch}{or_build}")
        elif serving.level == "ptx" and for_ptx and not needed:
            evidence = f"it has only PTX for {card}, which needs {for_ptx}, and {driver}"
            yield Finding("ptx-too-new", evidence, f"Install {for_ptx}{or_build}")
