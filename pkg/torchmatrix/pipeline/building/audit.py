"""Audit a wheel that was just built: the checks for any wheel, the origin of its GPU code, and whether it loads."""

from dataclasses import dataclass
from pathlib import Path

from torchmatrix.engines.steps import Steps
from torchmatrix.errors import CheckFailed
from torchmatrix.inside.shared.building import CompileResult
from torchmatrix.inside.shared.probing import LinkageRequest, TorchFacts
from torchmatrix.matrix.combination import Combination
from torchmatrix.pipeline.progress import Task
from torchmatrix.wheels.audit import Audit, audit_wheel
from torchmatrix.wheels.gate import gate_problems, gate_warnings
from torchmatrix.wheels.linkage import binary_needs, linkage_problems, unloaded
from torchmatrix.wheels.supplied import supply_warnings
from torchmatrix.wheels.wheel import unpacked


@dataclass(frozen=True)
class Passed:
    audit: Audit
    cxx11_abi: bool
    warnings: list[str]


def audit_new_wheel(wheel: Path, combination: Combination, compiled: CompileResult, steps: Steps, task: Task) -> Passed:
    with unpacked(wheel) as contents:
        audit = audit_wheel(contents)
    seen = {sha256: call.targets for call in compiled.calls for sha256 in call.entries}
    # A binary that fails these checks may come from anywhere, so it is not loaded.
    _raise_for([*audit.problems, *gate_problems(audit, seen)], task)
    steps.workspace.copy_in(wheel, wheel.name)
    request = LinkageRequest(binary_needs(audit.binaries), wheel.name, steps.environment.layout.cuda_home)
    loaded = steps.call(request, task.log)
    _raise_for(linkage_problems(loaded) or _other_torch(loaded.torch, combination), task)
    warnings = [*gate_warnings(audit, seen, combination.code), *unloaded(loaded)]
    needed = [name for binary in audit.binaries for name in binary.needed]
    warnings += supply_warnings(needed, combination.torch, combination.cuda)
    if installed := ", ".join(compiled.installed):
        warnings.append(f"the project installed {installed} for this build alone, unpinned; `build.requires` pins it")
    if not compiled.nvcc.startswith(f"{combination.cuda}."):
        warnings.append(f"nvcc {compiled.nvcc} compiled this wheel, and its torch has CUDA {combination.cuda}")
    for warning in warnings:
        task.warn(warning)
    return Passed(audit, bool(loaded.torch.cxx11_abi), warnings)


def _raise_for(problems: list[str], task: Task) -> None:
    for problem in problems:
        task.log(f"audit: {problem}")
    if problems:
        raise CheckFailed("the wheel failed its audit:" + "".join(f"\n- {problem}" for problem in problems))


def _other_torch(found: TorchFacts, combination: Combination) -> list[str]:
    if (str(found.version).partition("+")[0], found.cuda) == (combination.torch, combination.cuda):
        return []
    return [f"the environment has torch {found.version} for CUDA {found.cuda}, so the label would not be true"]
