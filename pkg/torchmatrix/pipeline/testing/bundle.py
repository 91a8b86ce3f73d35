"""`test --bundle` and `--import`: take the tests to a machine with no engine or network, and the evidence back."""

import os
import zipfile
from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torchmatrix.engines.protocol import Access
from torchmatrix.engines.steps import inside_tree, open_steps
from torchmatrix.errors import BadInput, TorchmatrixError
from torchmatrix.files.atomic import writing
from torchmatrix.files.versioned import read_records
from torchmatrix.host.cache import scratch_folder
from torchmatrix.inside.shared.messages import write_message
from torchmatrix.inside.shared.testing import WATCHER, Bundle, BundledCombination, BundledTrial, WatcherRequest
from torchmatrix.matrix.combination import Combination
from torchmatrix.pipeline.environments import Prepared
from torchmatrix.pipeline.progress import Reporter, Task, open_task
from torchmatrix.pipeline.results import TestResult
from torchmatrix.pipeline.testing.evidence import FAILED_LOG, record_outcome
from torchmatrix.pipeline.testing.run import TestRun
from torchmatrix.pipeline.testing.trial import Trial, files_for_tests
from torchmatrix.pipeline.testing.variants import Variants
from torchmatrix.records.build import Built, finished_builds
from torchmatrix.records.outcome import Outcome
from torchmatrix.wheels.wheel import unpacked

_MAIN = "from inside.testing.bundle_runner import main\n\nraise SystemExit(main())\n"


def write_bundle(run: TestRun, combinations: Sequence[Combination], file: Path) -> dict[str, list[str]]:
    """Write the bundle, a zip file that Python can run. Returns the archs of each combination's variants."""
    matrix, tests = run.project.matrix, files_for_tests(run.project)
    if not matrix.settings.test.command:
        raise BadInput("there are no tests to bundle", "Set `test.command`.", place=str(matrix.path))
    if file.is_dir() or (file.exists() and not _is_bundle(file)):
        raise BadInput("it exists, and is not a bundle", "Name a new file, like tests.pyz.", place=str(file))
    wheels = {combination.id: run.wheels(combination) for combination in combinations}
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(f".{file.name}.{os.urandom(4).hex()}.partial")
    try:
        with (
            writing(file),
            scratch_folder() as scratch,
            zipfile.ZipFile(partial, "w", strict_timestamps=False) as archive,
        ):
            trials = {each.id: _trials(run, each, wheels[each.id], scratch) for each in combinations}
            tests.pack(scratch / "tests.tar")
            inside = inside_tree()
            for path in scratch.iterdir():
                archive.write(path, path.name, zipfile.ZIP_DEFLATED)
            for name in inside.files:
                archive.write(inside.root / name, f"inside/{name}", zipfile.ZIP_DEFLATED)
            packed = [_pack(archive, run, each, trials[each.id]) for each in combinations]
            options, command = run.options, matrix.settings.test.command
            minutes = options.timeout and options.timeout / 60
            manifest = Bundle(command, options.require_gpu, options.sanitize, minutes, packed)
            write_message(str(scratch / "bundle.json"), manifest)
            archive.write(scratch / "bundle.json", "bundle.json")
            archive.writestr("__main__.py", _MAIN)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
    return {name: [trial.variant for trial in each if trial.variant] for name, each in trials.items()}


def import_results(file: Path, out: Path, reporter: Reporter, *, require_gpu: bool) -> list[TestResult]:
    """Add a bundle's results to the evidence. If any run is for another wheel than dist/ has, none is added."""
    if _is_bundle(file):
        fix = "Run it on the GPU machine with `python BUNDLE`, and import the file that this writes."
        raise BadInput("this is the bundle, not its results", fix, place=str(file))
    outcomes = read_records(file, Outcome, "Name the file that the bundle wrote, as it wrote it.")
    if not outcomes:
        raise BadInput("it holds no run", "Run the bundle again.", place=str(file))
    if require_gpu:
        outcomes = [outcome.model_copy(update={"require_gpu": True}) for outcome in outcomes]
    matched = [(outcome, _tested_wheels(outcome, out, file)) for outcome in outcomes]
    return [result for pair in matched for result in record_outcome(*pair, reporter)]


def _trials(run: TestRun, combination: Combination, wheels: list[Built], scratch: Path) -> list[Trial]:
    trials = [Trial.as_published(wheels, run.options)]
    with open_task(f"{combination.id} bundle", run.reporter) as task:
        try:
            if run.options.all_archs or not (scratch / WATCHER).exists():
                recipe = run.project.recipe(combination)
                prepared, compiling = run.testbeds.like_build(recipe, wheels[0], run.options, task)
            if not (scratch / WATCHER).exists():
                _compile_watcher(prepared, task, scratch / WATCHER)
            if run.options.all_archs:
                variants = Variants(run.project, combination, wheels)
                trials += variants.trials(variants.archs, prepared, compiling, task)
        except TorchmatrixError as error:
            error.place = error.place or str(task.keep_log(wheels[0].folder / FAILED_LOG))
            raise
    run.reporter.done(task.name, "packed")
    return trials


def _compile_watcher(prepared: Prepared, task: Task, file: Path) -> None:
    with open_steps(prepared.environment, Access()) as steps:
        steps.call(WatcherRequest(prepared.environment.layout.tool("gcc")), task.log)
        steps.workspace.copy_out(WATCHER, file)


def _pack(archive: zipfile.ZipFile, run: TestRun, combination: Combination, trials: list[Trial]) -> BundledCombination:
    packed = []
    for trial in trials:
        names = [f"wheels/{combination.id}/{trial.variant or 'published'}/{file.name}" for file in trial.files]
        for file, name in zip(trial.files, names, strict=True):
            archive.write(file, name)
        packed.append(BundledTrial(trial.variant, names, [subject.model_dump() for subject in trial.subjects]))
    wheels = trials[0].wheels
    return BundledCombination(
        id=combination.id,
        python=combination.python,
        torch=combination.torch,
        cuda=combination.cuda,
        cxx11_abi=wheels[0].record.cxx11_abi,
        needs=_needs(run.project.matrix.settings.test.requires, wheels, combination.python),
        trials=packed,
    )


def _needs(for_tests: Sequence[str], wheels: Sequence[Built], python: str) -> list[str]:
    """The packages that the other machine must have beside torch."""
    texts = list(for_tests)
    for built in wheels:
        with unpacked(built.wheel) as wheel:
            texts += wheel.headers("METADATA").get_all("Requires-Dist", [])
    there = {"python_version": python, "python_full_version": f"{python}.0", "extra": ""}
    there |= {"sys_platform": "linux", "platform_system": "Linux", "platform_machine": "x86_64", "os_name": "posix"}
    needed = [need for need in map(Requirement, texts) if not need.marker or need.marker.evaluate(there)]
    own = {"torch", *(built.record.package for built in wheels)}
    return sorted({str(canonicalize_name(need.name)) for need in needed} - own)


def _tested_wheels(outcome: Outcome, out: Path, file: Path) -> list[Built]:
    here = {built.record.package: built for built in finished_builds(out, outcome.id)}
    for subject in outcome.wheels:
        built = here.get(subject.package)
        if built is None:
            cause = f"{out / outcome.id / subject.package} has no finished wheel for these results"
            raise BadInput(cause, "Name the folder that the bundle was made from with --out.", place=str(file))
        ran = subject.wheel_sha256 if outcome.variant or subject.is_merged else subject.tested_sha256
        if {ran, subject.wheel_sha256} != {built.record.sha256}:
            cause = f"the results are for other bytes ({ran[:12]}) than {built.wheel} ({built.record.sha256[:12]})"
            raise BadInput(cause, "Make a new bundle with `torchmatrix test --bundle`, and run that.", place=str(file))
    return [here[subject.package] for subject in outcome.wheels]


def _is_bundle(file: Path) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return "bundle.json" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False
