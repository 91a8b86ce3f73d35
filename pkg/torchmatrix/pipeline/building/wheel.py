"""One package in one environment: compile, label, audit."""

from pathlib import Path

from torchmatrix.engines.protocol import Access
from torchmatrix.engines.steps import open_steps
from torchmatrix.pipeline.building.audit import audit_new_wheel
from torchmatrix.pipeline.building.compile import compile_wheel
from torchmatrix.pipeline.building.record import build_record, label_for
from torchmatrix.pipeline.building.spec import CompileOptions, WheelSpec
from torchmatrix.pipeline.building.torch_range import served_versions
from torchmatrix.pipeline.environments import Prepared
from torchmatrix.pipeline.progress import Task
from torchmatrix.records.build import Built
from torchmatrix.wheels.label import label_wheel
from torchmatrix.wheels.wheel import unpacked


def make_wheel(spec: WheelSpec, prepared: Prepared, options: CompileOptions, task: Task, folder: Path) -> Built:
    """Compile, label and audit a wheel, and leave it in `folder`. Raises if it fails the audit."""
    with open_steps(prepared.environment, Access(network=spec.settings.network)) as steps:
        with task.stage("compile"):
            raw, compiled = compile_wheel(spec, steps, options, task, prepared.pins)
        with task.stage("label"), unpacked(raw) as contents:
            serves = served_versions(contents, spec.combination.torch, steps, task)
            wheel = label_wheel(contents, label_for(spec, prepared, compiled, serves), folder, task.warn)
        with task.stage("audit"):
            passed = audit_new_wheel(wheel, spec.combination, compiled, steps, task)
    record = build_record(wheel, spec, prepared, compiled, passed, serves, plain=options.plain, seconds=task.seconds)
    return Built(folder, record)
