"""Run a project's own build in a workspace, with the compiler wrapper and its cache."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from torchmatrix.compat import facts, old_code
from torchmatrix.compat.versions import nearest
from torchmatrix.engines.steps import Steps
from torchmatrix.errors import CheckFailed
from torchmatrix.files.tree import EPOCH
from torchmatrix.host.failures import full_disk, place_of_work, tells_of_full_disk
from torchmatrix.inside.shared.building import (
    CompileRequest,
    CompileResult,
    FailedBuildRequest,
    PackageBuild,
    Policy,
    Toolchain,
)
from torchmatrix.inside.shared.layout import Layout
from torchmatrix.inside.shared.targets import in_order
from torchmatrix.matrix.combination import Combination
from torchmatrix.matrix.lockfile import Pins
from torchmatrix.matrix.placeholders import fill_placeholders
from torchmatrix.matrix.settings import BuildSettings
from torchmatrix.pipeline.building.compile_commands import write_compile_commands
from torchmatrix.pipeline.building.compiler_cache import PackageCache, compiler_cache
from torchmatrix.pipeline.building.edits import edits_in
from torchmatrix.pipeline.building.record import adjustments_of
from torchmatrix.pipeline.building.remote import with_cluster
from torchmatrix.pipeline.building.spec import CompileOptions, WheelSpec
from torchmatrix.pipeline.progress import Task
from torchmatrix.sources.mending import mended
from torchmatrix.sources.package import Package

# So that a wheel comes out the same each time.
_REPRODUCIBLE = {"SOURCE_DATE_EPOCH": str(EPOCH), "PYTHONHASHSEED": "0", "TZ": "UTC"}
_IN_WORKSPACE = (
    "This shell is in the build's copy of the sources, and `rebuild` runs the build again. "
    "What you change here is removed when you leave."
)


def compile_wheel(
    spec: WheelSpec, steps: Steps, options: CompileOptions, task: Task, pins: Mapping[str, Pins] | None = None
) -> tuple[Path, CompileResult]:
    """The raw wheel, as the project's backend made it, and what the wrapper saw. A cluster needs the `pins`."""
    combination, package, settings = spec.combination, spec.package, spec.settings
    if package.scm and package.scm.warning and "SETUPTOOLS_SCM_PRETEND_VERSION" not in settings.env:
        task.warn(package.scm.warning)
    variables = _REPRODUCIBLE | facts.build_switches()
    debug = str(spec.source.home) if options.development.debug else ""
    request = CompileRequest(
        toolchain=toolchain_for(combination, settings, steps.environment.layout, options, variables, debug),
        package=_package_build(package),
        needs=list(map(_package_build, package.needs)),
        setup_args=fill_placeholders(" ".join(settings.setup_args), combination).split(),
    )
    source = mended(spec.source, settings.mend.rules(combination.versions), combination.python, package.folders)
    steps.send(source.tree, "source")
    cache = PackageCache(combination.cuda, package.name)
    with (
        compiler_cache(cache, steps, task.warn) if options.uses_cache else nullcontext(),
        with_cluster(request.toolchain, options.cluster, pins or {}, task) as toolchain,
    ):
        compiled = steps.call(replace(request, toolchain=toolchain), task.log, options.timeout)
    development = options.development
    if development.out and compiled.commands and steps.environment.engine == "local":
        write_compile_commands(compiled.commands, steps, spec.source, development.out / combination.id / package.name)
    raw = steps.scratch / Path(compiled.wheel).name if compiled.wheel else None
    if raw:
        steps.workspace.copy_out(f"wheel/{raw.name}", raw)
    edits = edits_in(raw, spec.source, source, package, compiled.calls)
    compiled = replace(compiled, mendings=[*edits, *compiled.mendings])
    for adjustment in adjustments_of(compiled):
        say = task.reporter.warn if adjustment.kind in ("capability", "warps", "warp-masks") else task.reporter.note
        rule = f" [{adjustment.kind}]" if adjustment.kind in old_code.rules() else ""
        say(f"{task.name}: adjusted: {adjustment.note}{rule}")
    if compiled.refusal:
        raise CheckFailed(compiled.refusal.cause, compiled.refusal.fix)
    if raw is None:
        failure = task.failure("the build failed")
        if development.release_terminal:
            development.release_terminal()
            task.reporter.note(f"{failure.cause}\n{_IN_WORKSPACE}")
            steps.attach(FailedBuildRequest(f"{combination.id} failed", os.environ.get("TERM", "dumb")))
        said = tells_of_full_disk(failure.cause)
        raise full_disk(place_of_work(steps.environment.engine), said) if said else failure
    return raw, compiled


def toolchain_for(
    combination: Combination,
    settings: BuildSettings,
    layout: Layout,
    options: CompileOptions,
    variables: dict[str, str],
    debug: str = "",
) -> Toolchain:
    """For a build or a shell. `build.env` overrides these `variables`."""
    code = combination.code
    mend = settings.mend.kinds
    rules = settings.mend.rules(combination.versions)
    standards = {torch: release.cxx_min for torch, release in facts.releases().items() if release.cxx_min}
    policy = Policy(
        targets=in_order([*map(str, code.sass), *(f"compute_{arch.number}" for arch in code.ptx)]),
        archs_are_named=combination.archs_are_named,
        cxx_min=standards[nearest(combination.torch, standards)],
        mend=mend,
        system_libraries=bool(settings.apt),
        plain=options.plain,
        old_code={name: rule.mend for name, rule in rules.items()},
        shims=[shim for name, rule in rules.items() for shim in rule.shims(name)],
        allow_changed_results=settings.allow_changed_results,
        debug=debug,
    )
    own = {
        "TORCH_CUDA_ARCH_LIST": code.torch_arch_list,
        "CUDAARCHS": fill_placeholders("{archs.cmake}", combination),
        **({"FORCE_CUDA": "1"} if "gpu" in mend else {}),
    }
    named = {name: fill_placeholders(value, combination) for name, value in settings.env.items()}
    return Toolchain(layout, policy, options.jobs, options.jobs_are_named, own | variables | named)


def _package_build(package: Package) -> PackageBuild:
    return PackageBuild(
        name=package.name,
        subdirectory=package.subdirectory,
        backend=package.backend,
        backend_path=list(package.backend_path),
        history=package.history,
        scm_version=package.scm.version if package.scm else None,
    )
