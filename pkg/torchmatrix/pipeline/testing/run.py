"""`test`: install each combination's wheels clean, run the tests, and add the run to the evidence."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timezone
from functools import cached_property
from pathlib import Path
from typing import Any

from torchmatrix.compat.arch import Arch
from torchmatrix.engines.steps import TimedOut
from torchmatrix.errors import BadInput, MachineLacks, TorchmatrixError
from torchmatrix.files.atomic import check_writable, file_sha256
from torchmatrix.files.tree import Tree
from torchmatrix.host.failures import as_failure
from torchmatrix.inside.shared.ptx_limits import why_not_ptx
from torchmatrix.matrix.combination import Combination
from torchmatrix.pipeline.building.dist import finished_wheels
from torchmatrix.pipeline.building.toolchain import CompileOptions
from torchmatrix.pipeline.environments import Environments, Prepared
from torchmatrix.pipeline.progress import Reporter, Task, open_task
from torchmatrix.pipeline.project import Project
from torchmatrix.pipeline.results import TestResult
from torchmatrix.pipeline.testing.evidence import code_taken, record_outcome
from torchmatrix.pipeline.testing.testbed import Testbed, Testbeds
from torchmatrix.pipeline.testing.variants import NoVariant, Variants, variant_archs
from torchmatrix.records.build import Built
from torchmatrix.records.outcome import Outcome, Subject

FAILED_LOG = "test.failed.log"


@dataclass(frozen=True)
class Trial:
    """One run of the tests: on the wheels as they are published, or on their variants for one arch."""

    variant: str | None
    files: Sequence[Path]
    wheels: Sequence[Built] = field(repr=False)

    @property
    def subjects(self) -> list[Subject]:
        return [
            Subject(package=built.record.package, wheel_sha256=built.record.sha256, tested_sha256=file_sha256(file))
            for built, file in zip(self.wheels, self.files, strict=True)
        ]


@dataclass(frozen=True)
class TestRun:
    project: Project
    environments: Environments
    reporter: Reporter
    out: Path
    require_gpu: bool = False
    timeout: float | None = None
    sanitize: bool = False
    all_archs: bool = False
    jobs: int | None = None

    def test(self, combinations: Sequence[Combination]) -> list[TestResult]:
        """One at a time, since they share the GPU. One that fails, or was not built, does not stop the others."""
        tests = self.test_files()
        return [result for each in combinations for result in self._one(each, tests)]

    def test_files(self) -> Tree:
        matrix, tree = self.project.matrix, self.project.source.tree
        for index, path in enumerate(matrix.settings.test.sources):
            if not tree.under([path]).files:
                fix = "Paths start from the project's top, and git-ignored files do not count."
                raise BadInput(f"the project has no {path}", fix, place=matrix.place("test", "sources", index))
        return tree.under(matrix.settings.test.sources)

    def wheels(self, combination: Combination) -> list[Built]:
        wheels = finished_wheels(self.project, combination, self.out)
        if self.all_archs:
            Variants(self.project, combination, wheels).check_same_sources()
        elif any(built.record.source.sha256 != self.project.source.tree.sha256 for built in wheels):
            self.reporter.warn(f"{combination.id}: files of the project have changed since the wheel was built")
        return wheels

    @cached_property
    def testbeds(self) -> Testbeds:
        return Testbeds(self.environments, self.reporter)

    def variant_trials(
        self, combination: Combination, wheels: Sequence[Built], archs: Sequence[Arch], task: Task
    ) -> Iterator[Trial]:
        """Each is built when its turn comes."""
        prepared, jobs = self.environment(combination, wheels, task)
        options = CompileOptions(self.jobs or jobs, self.jobs is not None, timeout=self.timeout)
        variants = Variants(self.project, combination, wheels)
        variants.check_same_wheels(prepared, options, task)
        for arch in archs:
            task.log(f"building the variant for {arch}")
            try:
                files = variants.make(arch, prepared, options, task)
            except NoVariant as error:
                task.warn(f"{arch} stays untested: {error.cause}")
            else:
                yield Trial(str(arch), files, wheels)

    def environment(self, combination: Combination, wheels: Sequence[Built], task: Task) -> tuple[Prepared, int]:
        return self.testbeds.like_build(self.project.recipe(combination), wheels[0].record.engine, task)

    def _one(self, combination: Combination, tests: Tree) -> list[TestResult]:
        try:
            wheels = self.wheels(combination)
        except BadInput as error:
            return [TestResult(combination.id, each.name, "failed", error=error) for each in self.project.packages]
        results: list[TestResult] = []
        for built in wheels:
            check_writable(built.folder)
            (built.folder / FAILED_LOG).unlink(missing_ok=True)
        with open_task(f"{combination.id} tests", self.reporter) as task:
            try:
                for outcome in self._outcomes(combination, wheels, tests, task):
                    results += record_outcome(outcome, wheels, self.reporter)
            except (TorchmatrixError, OSError) as caught:
                failure = as_failure(caught)
                results += [_unfinished(built, failure, task) for built in wheels]
        self.reporter.done(task.name, "failed" if any(result.error for result in results) else results[0].status)
        return results

    def _outcomes(self, combination: Combination, wheels: list[Built], tests: Tree, task: Task) -> Iterator[Outcome]:
        prepared, _ = self.environment(combination, wheels, task)
        with self.testbeds.open(self.project.recipe(combination), prepared, task) as testbed:
            self._check_gpu(testbed)
            job = {
                "torch": combination.torch,
                "command": self.project.matrix.settings.test.command,
                "offline": False,
                "watch": bool(testbed.machine["gpus"]),
                "sanitizer": testbed.sanitizer(combination.cuda, task) if self.sanitize else None,
            }
            testbed.steps.send(tests, "tests")
            first = self._run(Trial(None, [built.wheel for built in wheels], wheels), job, testbed, task)
            yield first
            if self.all_archs and first.status != "absent":
                archs = _older_archs(combination, wheels, testbed, task)
                for trial in self.variant_trials(combination, wheels, archs, task):
                    yield self._run(trial, job, testbed, task)

    def _check_gpu(self, testbed: Testbed) -> None:
        flags = {"--require-gpu": self.require_gpu, "--sanitize": self.sanitize, "--all-archs": self.all_archs}
        flag = next((flag for flag, is_given in flags.items() if is_given), None)
        if flag and not testbed.machine["gpus"]:
            engine = testbed.steps.environment.engine
            fix = "Run this where `nvidia-smi` works, or take the tests there with --bundle."
            cause = f"{flag} was given, and the {engine} engine has no GPU"
            raise MachineLacks(cause, f"{testbed.gpu_advice} {fix}".lstrip())

    def _run(self, trial: Trial, job: dict[str, Any], testbed: Testbed, task: Task) -> Outcome:
        steps, start = testbed.steps, task.log_file.stat().st_size if trial.variant else 0
        with task.stage(f"test as {trial.variant}" if trial.variant else "test"):
            for file in trial.files:
                steps.workspace.copy_in(file, file.name)
            try:
                job = {**job, "wheels": [file.name for file in trial.files]}
                answer = steps.call("runtests", job, task.log, self.timeout)
            except TimedOut as error:
                answer = {"status": "failed", "reason": f"the tests were {error.cause} (--timeout)"}
        return Outcome(
            time=datetime.now(timezone.utc),
            id=trial.wheels[0].record.id,
            engine=steps.environment.engine,
            command=job["command"],
            variant=trial.variant,
            wheels=trial.subjects,
            sanitized=self.sanitize,
            require_gpu=self.require_gpu,
            log=task.log_file.read_bytes()[start:].decode(errors="replace"),
            **testbed.machine,
            **answer,
        )


def _older_archs(combination: Combination, wheels: list[Built], testbed: Testbed, task: Task) -> list[Arch]:
    gpu = Arch.parse(testbed.machine["gpus"][0]["arch"])
    archs = []
    for arch in variant_archs(wheels):
        if reason := why_not_ptx(str(arch), combination.cuda, testbed.machine):
            task.warn(f"{arch} stays untested: {reason}")
        elif any(code_taken(built.record.code, gpu) != (arch, "native") for built in wheels):
            archs.append(arch)
    return archs


def _unfinished(built: Built, error: TorchmatrixError, task: Task) -> TestResult:
    """The tests did not come to run, so there is no evidence for or against."""
    log = None
    with suppress(OSError):
        log = task.keep_log(built.folder / FAILED_LOG)
    return TestResult(built.record.id, built.record.package, "failed", log=log, error=error)
