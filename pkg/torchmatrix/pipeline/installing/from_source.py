"""`install --from`: build a project for a user's own interpreter, as a matrix of that one combination."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from torchmatrix.cluster.scheduler import Cluster
from torchmatrix.compat.arch import GpuCode, names
from torchmatrix.engines.local import missing_packages
from torchmatrix.engines.protocol import EngineOptions
from torchmatrix.errors import BadInput, CheckFailed, TorchmatrixError
from torchmatrix.files.atomic import write_whole
from torchmatrix.host.cache import cache_folder
from torchmatrix.interpreter.combination import combination_of
from torchmatrix.interpreter.engine import InterpreterEngine
from torchmatrix.interpreter.probe import Interpreter
from torchmatrix.matrix import project as named
from torchmatrix.matrix.combination import Combination
from torchmatrix.matrix.matrix import matrix_of_one
from torchmatrix.matrix.settings import BuildSettings
from torchmatrix.pipeline.building.development import Development
from torchmatrix.pipeline.building.forecast import tell_forecast
from torchmatrix.pipeline.building.run import BuildRun
from torchmatrix.pipeline.environments import Environments
from torchmatrix.pipeline.progress import Reporter
from torchmatrix.pipeline.project import Project, report_source
from torchmatrix.records.build import BuildRecord
from torchmatrix.sources.forecast import Finding
from torchmatrix.sources.mending import with_packages
from torchmatrix.sources.needs import Needs, cuda_folders, one_of_each_name
from torchmatrix.sources.package import Package
from torchmatrix.sources.patches import patch_edits
from torchmatrix.sources.source import Source, open_source
from torchmatrix.sources.stage import edited


@dataclass(frozen=True)
class SourceRequest:
    project: named.Project
    subdirectories: Sequence[str]
    archs: GpuCode
    settings: BuildSettings
    jobs: int | None = None
    plain: bool = False
    timeout: float | None = None
    editable: bool = False
    debug: bool = False
    cluster: Cluster | None = None


@dataclass(frozen=True)
class Failure:
    name: str
    error: TorchmatrixError


@dataclass(frozen=True)
class SourceBuild:
    request: SourceRequest
    interpreter: Interpreter
    reporter: Reporter
    source: Source
    packages: list[Package]
    combination: Combination
    findings: list[Finding]

    @classmethod
    def of(cls, request: SourceRequest, interpreter: Interpreter, reporter: Reporter) -> "SourceBuild":
        source = open_source(request.project, Path.cwd(), include=request.settings.include)
        source = edited(source, patch_edits(list(map(Path, request.settings.patches))))
        if request.editable and (source.revision or source.patches):
            cause = (
                "a patch is for a copy, and this installs the folder itself"
                if source.patches
                else f"{source.project} is no folder"
            )
            raise BadInput(
                cause, "Apply it there." if source.patches else "Clone or unpack it first.", place="--editable"
            )
        in_url = getattr(request.project, "subdirectory", "")
        folders = request.subdirectories or [in_url] * bool(in_url)
        source = with_packages(source, request.settings.mend.rules({}), folders or None)
        report_source(source, reporter)
        packages = _packages(source, folders, reporter)
        combination = combination_of(interpreter, request.archs, request.settings.gcc, reporter.warn)
        request = _with_installed_libraries(request, Needs(source, [package.subdirectory for package in packages]))
        findings = tell_forecast(source, packages, [combination], request.settings, reporter)
        return cls(request, interpreter, reporter, source, packages, combination, findings)

    def wheels(self, folder: Path, failures: list[Failure]) -> list[tuple[Package, Path]]:
        """A package that fails does not stop the others."""
        wheels = []
        for number, package in enumerate(self.packages):
            try:
                wheels.append((package, self._wheel(package, folder / str(number))))
            except TorchmatrixError as error:
                failures.append(Failure(package.name, error))
        if len({wheel.name.partition("-")[0] for _, wheel in wheels}) < len(wheels):
            raise BadInput("two of these build packages of one name", "Name one of them.", place="--subdirectory")
        return wheels

    def _wheel(self, package: Package, out: Path) -> Path:
        """Each package has a matrix of its own, so that their build requirements need not agree."""
        request, engine = self.request, InterpreterEngine(self.interpreter)
        matrix = matrix_of_one(self.combination, request.project, self._settings(package))
        environments = Environments(EngineOptions("local"), self.reporter, locked=None, engine=engine)
        project = Project(matrix, self.source, (package,), is_named_by_package=True)
        run = BuildRun(
            project,
            environments,
            self.reporter,
            out,
            request.jobs,
            request.plain,
            request.timeout,
            is_forecast=True,
            cluster=request.cluster,
            development=Development(request.debug),
        )
        (result,) = run.build([self.combination])
        if result.error:
            outcome = "It was not installed." if self.packages[1:] else "Nothing was installed."
            result.error.fix = f"{result.error.fix}\n{outcome}".lstrip()
            if result.log:
                write_whole(log := cache_folder("sources/logs") / f"{package.name}.log", result.log.read_bytes())
                result.error.fix += f" The whole log is in {log}"
            raise result.error
        assert result.built
        if request.archs or self.interpreter.gpus:
            _check_runs_here(result.built.record, self.combination)
        return result.built.wheel

    def _settings(self, package: Package) -> BuildSettings:
        """With what `init` would write into a matrix, unless the user said otherwise."""
        given = self.request.settings
        needs = Needs(self.source, package.folders)
        variables = {name: value for name, value in needs.variables().items() if name not in given.env}
        options = [] if given.setup_args else needs.setup_args()
        if found := [*(f"{name}={value}" for name, value in variables.items()), *options]:
            self.reporter.note(f"{package.name}: building with {' '.join(found)}, which the project seems to need")
        # The check would have to be written into the clone's own __init__.py.
        mend = given.mend.model_copy(update={"torch_check": False}) if self.request.editable else given.mend
        setup_args = (*given.setup_args, *options)
        return given.model_copy(update={"env": variables | given.env, "setup_args": setup_args, "mend": mend})


def _with_installed_libraries(request: SourceRequest, needs: Needs) -> SourceRequest:
    """A stock build would see the system's headers, so those that the project includes count as named by --apt."""
    found = [library.apt for library in needs.system_libraries() if library.is_installed and not library.is_conditional]
    apt = tuple(dict.fromkeys([*request.settings.apt, *(name for name in found if not missing_packages([name]))]))
    return replace(request, settings=request.settings.model_copy(update={"apt": apt}))


def _check_runs_here(record: BuildRecord, combination: Combination) -> None:
    """One binary may be for other GPUs alone, but some must run on each arch that the user has or named."""
    codes = [binary.code for binary in record.binaries if binary.code]
    lacking = names(arch for arch in combination.code.sass if not any(code.runs_on(arch) for code in codes))
    if codes and lacking:
        fix = "If it can run there, take its own -gencode or -arch flags out with --patch. It was not installed."
        raise CheckFailed(f"{record.package} has no code for {' '.join(lacking)}: it holds {record.code}", fix)


def _packages(source: Source, subdirectories: Sequence[str], reporter: Reporter) -> list[Package]:
    with_cuda = cuda_folders(source)
    is_made_up = any("setup.py" in change.files for change in source.changes if change.kind == "ffi")
    if not subdirectories and with_cuda[1:] and ("." not in with_cuda or is_made_up):
        warnings: list[str] = []
        subdirectories = [each.subdirectory for each in one_of_each_name(map(source.package, with_cuda), warnings)]
        for warning in warnings:
            reporter.warn(warning)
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
