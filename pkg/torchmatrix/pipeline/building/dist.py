"""dist/: putting a finished wheel or a failed build's log there, and finding the wheels again."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from torchmatrix.errors import BadInput, TorchmatrixError
from torchmatrix.files.atomic import remove_tree, write_whole
from torchmatrix.files.versioned import write_record
from torchmatrix.host.failures import as_failure
from torchmatrix.matrix.combination import Combination
from torchmatrix.pipeline.building.spec import WheelSpec
from torchmatrix.pipeline.progress import Task
from torchmatrix.pipeline.project import Project
from torchmatrix.pipeline.results import BuildResult
from torchmatrix.records.build import FAILED_LOG, Built, finished_builds


def store(made: Built, log: Path, project: Project, out: Path) -> Built:
    """Put a new wheel into dist/. Nothing is replaced until all its files are on disk, and build.json comes last."""
    record = made.record
    folder = out / record.id / record.package
    for other in finished_builds(out, record.id):
        subdirectory = other.record.source.subdirectory
        is_current = subdirectory in project.matrix.settings.subdirectory
        if other.folder == folder and subdirectory != record.source.subdirectory and is_current:
            cause = f"{subdirectory} and {record.source.subdirectory} both build a package named {record.package}"
            raise BadInput(cause, "Keep one in `subdirectory`, or rename one with a patch.")
    staged = folder / ".partial"
    try:
        write_whole(staged / "build.log", log.read_bytes() if log.exists() else b"")
        write_whole(staged / record.wheel, made.wheel.read_bytes())
        write_record(staged / "build.json", record)
        for name in ("build.log", record.wheel, "build.json"):
            (staged / name).replace(folder / name)
    finally:
        remove_tree(staged)
    for path in [*folder.glob("*.whl"), *folder.glob(".*.partial"), folder / FAILED_LOG]:
        if path.name != record.wheel:
            path.unlink(missing_ok=True)
    return Built(folder, record)


def adopt(built: Built, spec: WheelSpec, project: Project, out: Path) -> Built:
    """Copy another combination's wheel into this one's folder, or note that a later commit has the same files."""
    combination = spec.combination
    record = built.record.model_copy(
        update={"id": combination.id, "python": combination.python, "commit": spec.source.commit}
    )
    if record.id == built.record.id:
        # A dist/ that cannot be written to is still up to date.
        if record != built.record:
            with suppress(OSError):
                write_record(built.folder / "build.json", record)
        return replace(built, record=record)
    return store(replace(built, record=record), built.folder / "build.log", project, out)


def failed(spec: WheelSpec, error: TorchmatrixError | OSError, task: Task, out: Path) -> BuildResult:
    log = None
    # With the disk full, the error matters more than its log.
    with suppress(OSError):
        log = task.keep_log(out / spec.combination.id / spec.package.name / FAILED_LOG)
    return BuildResult(spec.combination.id, spec.package.name, "failed", log=log, error=as_failure(error))


def finished_wheels(project: Project, combination: Combination, out: Path) -> list[Built]:
    """The combination's finished wheel for each of the project's packages, in order. Raises if one is missing."""
    found = {built.record.source.subdirectory: built for built in finished_builds(out, combination.id)}
    if any(package.subdirectory not in found for package in project.packages):
        fix = f"Run `torchmatrix build {combination.id}` first, or name its folder with --out."
        raise BadInput(f"{out / combination.id} lacks a finished wheel", fix)
    return [found[package.subdirectory] for package in project.packages]
