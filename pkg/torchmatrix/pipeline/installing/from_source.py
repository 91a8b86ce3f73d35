"""`install --from`: build a project against a user's own interpreter, with no matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.compat.arch import GpuCode
from torchmatrix.errors import BadInput, TorchmatrixError
from torchmatrix.host.cache import cache_folder, scratch_folder
from torchmatrix.inside.shared.resources import usable_resources
from torchmatrix.interpreter.plan import Plan
from torchmatrix.matrix.combination import Combination
from torchmatrix.matrix.project import Project
from torchmatrix.matrix.settings import BuildSettings
from torchmatrix.pipeline.building.toolchain import CompileOptions
from torchmatrix.pipeline.building.wheel import WheelSpec, make_wheel
from torchmatrix.pipeline.installing.run import Installation
from torchmatrix.pipeline.own_python import combination_of, toolchain_around
from torchmatrix.pipeline.progress import Task, open_task
from torchmatrix.sources.needs import Needs, cuda_folders
from torchmatrix.sources.package import Package
from torchmatrix.sources.source import Source, open_source, patched


@dataclass(frozen=True)
class Request:
    project: Project
    subdirectories: Sequence[str]
    archs: GpuCode
    settings: BuildSettings
    jobs: int | None = None
    plain: bool = False
    timeout: float | None = None


def install_from(request: Request, installation: Installation) -> tuple[Combination, list[Package], Plan | None]:
    """Every package is built before any is installed. A dry run builds nothing, and so has no plan."""
    installation.check()
    source = open_source(request.project, Path.cwd(), include=request.settings.include)
    source = patched(source, list(map(Path, request.settings.patches)))
    for data in source.large_data:
        installation.reporter.note(str(data))
    packages = _packages(source, request.subdirectories)
    with open_task(packages[0].name, installation.reporter) as task:
        combination = combination_of(installation.interpreter, request.archs, task)
    if installation.dry_run:
        return combination, packages, None
    with scratch_folder() as scratch:
        wheels = []
        for number, package in enumerate(packages):
            (folder := scratch / str(number)).mkdir()
            with open_task(package.name, installation.reporter) as task:
                spec = WheelSpec(combination, source, package, _settings(request.settings, source, package, task))
                wheels.append(_build(spec, request, installation, task, folder))
        if len({wheel.name.partition("-")[0] for wheel in wheels}) < len(wheels):
            raise BadInput("two of these build packages of one name", "Name one of them.", place="--subdirectory")
        return combination, packages, installation.install(wheels)


def _packages(source: Source, subdirectories: Sequence[str]) -> list[Package]:
    with_cuda = cuda_folders(source)
    if subdirectories:
        # An extension that another is compiled against must come from this tree too, not from a namesake on PyPI.
        needs = [need.subdirectory for each in subdirectories for need in source.package(each, "--subdirectory").needs]
        return [
            source.package(each) for each in dict.fromkeys([*filter(with_cuda.__contains__, needs), *subdirectories])
        ]
    candidates = with_cuda or source.package_folders()
    if "." in candidates or len(candidates) < 2:
        return [source.package("." if "." in candidates or not candidates else candidates[0], "--from")]
    fix = f"Name one or more: {' '.join(f'--subdirectory {folder}' for folder in candidates)}"
    raise BadInput(f"{source.project} holds {len(candidates)} packages", fix, place="--from")


def _settings(named: BuildSettings, source: Source, package: Package, task: Task) -> BuildSettings:
    """With what `init` would write into a matrix, unless the user said otherwise."""
    needs = Needs(source, [each.subdirectory for each in (*package.needs, package)])
    variables = {name: value for name, value in needs.variables().items() if name not in named.env}
    options = [] if named.setup_args else needs.setup_args()
    if found := [*(f"{name}={value}" for name, value in variables.items()), *options]:
        task.reporter.note(f"{task.name}: building with {' '.join(found)}, which the project seems to need")
    return named.model_copy(update={"env": variables | named.env, "setup_args": (*named.setup_args, *options)})


def _build(spec: WheelSpec, request: Request, installation: Installation, task: Task, folder: Path) -> Path:
    interpreter = installation.interpreter
    options = CompileOptions(
        request.jobs or usable_resources().jobs, bool(request.jobs), request.plain, request.timeout
    )
    try:
        prepared = toolchain_around(
            Path(interpreter.executable), interpreter, spec.combination, task, spec.package.requires
        )
        wheel = make_wheel(spec, prepared, options, task, folder).wheel
    except TorchmatrixError as error:
        task.reporter.done(task.name, "failed")
        log = task.keep_log(cache_folder("sources/logs") / f"{spec.package.name}.log")
        error.fix = f"{error.fix}\nNothing was installed. The whole log is in {log}".lstrip()
        raise
    task.reporter.done(task.name, "built")
    return wheel
