"""Which published wheel fits a machine. It touches nothing, and gives its reasons for each wheel that does not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from packaging.version import Version

from torchmatrix.compat.running import driver_lacks, serving_code
from torchmatrix.compat.versions import order
from torchmatrix.index.record import Published
from torchmatrix.interpreter.probe import Interpreter
from torchmatrix.wheels.tags import abi_tag, admits, allows, pythons_named


@dataclass(frozen=True)
class Rejection:
    wheel: Published
    reasons: list[str]


@dataclass(frozen=True)
class Choice:
    wheel: Published | None
    rejected: list[Rejection]
    """The nearest misses first."""


def choose(wheels: Sequence[Published], machine: Interpreter) -> Choice:
    """The newest that fits; a pre-release only if nothing else does. Of one version, the least PTX to compile."""
    newest_first = sorted(wheels, key=lambda wheel: wheel.rank, reverse=True)
    verdicts = [Rejection(wheel, list(_reasons(wheel, machine))) for wheel in newest_first]

    def merit(wheel: Published) -> tuple[bool, Version, int]:
        native = sum(any(arch.sass_runs_on(gpu.arch) for arch in wheel.code.sass) for gpu in machine.gpus)
        return not wheel.rank[0].is_prerelease, wheel.rank[0], native

    best = max((verdict.wheel for verdict in verdicts if not verdict.reasons), key=merit, default=None)
    return Choice(best, sorted((each for each in verdicts if each.reasons), key=lambda each: len(each.reasons)))


def _reasons(wheel: Published, machine: Interpreter) -> Iterator[str]:
    is_same_torch = machine.torch_release is not None and Version(wheel.torch) == Version(machine.torch_release)
    if not is_same_torch:
        yield f"it is for torch {wheel.torch}, and this is {machine.torch_release or 'without torch'}"
    if wheel.cuda != machine.cuda_release:
        yield f"it is for CUDA {wheel.cuda}, and this torch is for {machine.cuda_release or 'no CUDA'}"
    elif is_same_torch and wheel.cxx11_abi != machine.cxx11_abi:
        theirs, ours = ("the C++11", "the older") if wheel.cxx11_abi else ("the pre-C++11", "the C++11")
        yield f"it has {theirs} ABI, and this build of torch has {ours} one"
    if not admits(wheel.tags, machine.python, abi_tag(machine.abi)):
        yield f"it is for {pythons_named(wheel.tags)}, and this is {machine.python} ({abi_tag(machine.abi)})"
    elif not allows(wheel.requires_python, machine.full_python):
        yield f"it needs Python {wheel.requires_python}, and this is {machine.full_python}"
    processor = machine.markers.get("platform_machine", "x86_64")
    if not any(tag.platform.endswith(processor) for tag in wheel.tags):
        yield f"it is not for this machine's {processor}"
    if order(machine.glibc or "") < order(wheel.glibc):
        yield f"it needs glibc {wheel.glibc}, and this machine has {machine.glibc or 'none'}"
    yield from _gpu_reasons(wheel, machine)


def _gpu_reasons(wheel: Published, machine: Interpreter) -> Iterator[str]:
    driver = f"this machine's is {machine.driver or f'for CUDA {machine.driver_cuda}'}"
    if needed := driver_lacks(wheel.cuda, machine.driver_cuda):
        yield f"it needs {needed}, and {driver}"
    for gpu in dict.fromkeys(machine.gpus):
        serving = serving_code(wheel.code, gpu.arch)
        if serving is None:
            yield f"it has no code for the {gpu.name} ({gpu.arch}): it holds {wheel.code}"
        elif (
            serving[0] == "ptx"
            and not needed
            and (for_ptx := driver_lacks(wheel.cuda, machine.driver_cuda, for_ptx=True))
        ):
            yield f"it has only PTX for the {gpu.name} ({gpu.arch}), which needs {for_ptx}, and {driver}"
