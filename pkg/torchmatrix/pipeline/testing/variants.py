"""A wheel built again for one older arch, as PTX alone, so that a newer GPU runs that arch's code path.

Variants are kept in the cache and never in dist/, so nothing can publish them.
"""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from torchmatrix.compat.arch import Arch, GpuCode
from torchmatrix.compat.running import serving_code
from torchmatrix.errors import BadInput, CheckFailed
from torchmatrix.host.cache import cached_folder, scratch_folder
from torchmatrix.inside.shared.probing import GpuFacts
from torchmatrix.inside.shared.ptx_limits import why_not_ptx
from torchmatrix.matrix.combination import Combination
from torchmatrix.pipeline.building.reuse import with_inputs
from torchmatrix.pipeline.building.spec import CompileOptions, WheelSpec, wheel_specs
from torchmatrix.pipeline.building.wheel import make_wheel
from torchmatrix.pipeline.environments import Prepared
from torchmatrix.pipeline.progress import Task
from torchmatrix.pipeline.project import Project
from torchmatrix.pipeline.testing.trial import Trial
from torchmatrix.records.build import Built
from torchmatrix.wheels.audit import audit_wheel
from torchmatrix.wheels.ptx_only import keep_only_ptx
from torchmatrix.wheels.wheel import unpacked


class NoVariant(CheckFailed):
    """The project's build does not give that arch's PTX alone. This says nothing against its wheel."""


def variant_archs(wheels: Sequence[Built]) -> list[Arch]:
    """The archs that need a variant.

    The highest needs none if the wheel has its PTX, and the PTX of an `a` or `f` arch does not run on other GPUs.
    """
    archs: set[Arch] = set()
    for code in (built.record.code for built in wheels):
        archs |= set(code.sass) - (set(code.sass[-1:]) & set(code.ptx))
    return sorted(arch for arch in archs if not arch.suffix)


@dataclass(frozen=True)
class Variants:
    project: Project
    combination: Combination
    wheels: Sequence[Built]

    @property
    def archs(self) -> list[Arch]:
        return variant_archs(self._own)

    @property
    def _own(self) -> list[Built]:
        """A stable-ABI wheel gets its variants only in the combination that compiled it."""
        return [built for built in self.wheels if built.is_built_for(self.combination)]

    def check_same_sources(self) -> None:
        """Raise if a compiled file has changed since the wheels were built. This is checked before any work starts."""
        for built in self.wheels:
            if built.compiled_other_sources(self.project.source.tree):
                raise self._changed(built)

    def _check_same_wheels(self, prepared: Prepared, options: CompileOptions, task: Task) -> None:
        """Raise if today's inputs give other wheels. Where an input has changed, the wheel is rebuilt to find out."""
        recipe = self.project.recipe(self.combination)
        for spec, built in zip(wheel_specs(self.project, self.combination), self.wheels, strict=True):
            if built in self._own and with_inputs(spec, recipe).inputs_but_python != built.record.inputs_but_python:
                with scratch_folder() as scratch:
                    again = make_wheel(spec, prepared, replace(options, plain=built.record.plain), task, scratch)
                if again.record.sha256 != built.record.sha256:
                    raise self._changed(built)

    def _changed(self, built: Built) -> BadInput:
        cause = "the sources, settings or torchmatrix have changed since this wheel was built"
        fix = f"Run `torchmatrix build {self.combination.id}`: --all-archs must compile the very same things."
        return BadInput(cause, fix, place=str(built.wheel))

    def trials(self, archs: Sequence[Arch], prepared: Prepared, options: CompileOptions, task: Task) -> Iterator[Trial]:
        """Yield a trial for each arch, building its variants only when it is asked for."""
        self._check_same_wheels(prepared, options, task)
        for arch in archs:
            task.log(f"building the variant for {arch}")
            try:
                files = self._make(arch, prepared, options, task)
            except NoVariant as error:
                task.warn(f"{arch} stays untested: {error.cause}")
            else:
                yield Trial(str(arch), files, self.wheels)

    def archs_to_run(self, machine: GpuFacts, task: Task) -> list[Arch]:
        """The archs whose PTX this GPU can run, except the one that it runs from the published wheels."""
        gpu, archs = Arch.parse(machine.gpus[0].arch), []
        for arch in self.archs:
            if reason := why_not_ptx(str(arch), self.combination.cuda, machine):
                task.warn(f"{arch} stays untested: {reason}")
            elif any(serving_code(built.record.code, gpu) != (arch, "native") for built in self._own):
                archs.append(arch)
        return archs

    def _make(self, arch: Arch, prepared: Prepared, options: CompileOptions, task: Task) -> list[Path]:
        """Build each package's variant for this arch.

        A package that lacks the arch gives its published wheel instead.
        """
        narrow = replace(self.combination, code=GpuCode.of([arch], [arch]), archs_are_named=True)

        def variant(spec: WheelSpec, built: Built) -> Path:
            def fill(folder: Path) -> None:
                with scratch_folder() as scratch:
                    made = make_wheel(spec, prepared, replace(options, plain=built.record.plain), task, scratch)
                    (scratch / "ptx").mkdir()
                    shutil.move(_checked(keep_only_ptx(made.wheel, arch, scratch / "ptx"), arch), folder)

            return next(cached_folder("variants", f"{built.record.sha256[:20]}-{arch}", fill).glob("*.whl"))

        having = [built for built in self._own if arch in built.record.code.sass]
        pairs = zip(wheel_specs(self.project, narrow), self.wheels, strict=True)
        return [variant(spec, built) if built in having else built.wheel for spec, built in pairs]


def _checked(wheel: Path, arch: Arch) -> Path:
    with unpacked(wheel) as contents:
        code = audit_wheel(contents).code
    # Machine code for the arch itself is allowed, because nvcc adds some, without kernels, when it links.
    if code.ptx != (arch,) or set(code.sass) - {arch}:
        raise NoVariant(f"asked for the PTX of {arch} alone, the project builds {code}")
    return wheel
