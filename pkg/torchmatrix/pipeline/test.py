"""`test`: install each combination's wheels clean, run the tests, and add the run to the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from torchmatrix.compat.arch import Arch
from torchmatrix.engines.protocol import Access
from torchmatrix.engines.steps import open_steps
from torchmatrix.errors import BadInput, MachineLacks, TorchmatrixError, as_failure
from torchmatrix.matrix.combination import Combination
from torchmatrix.pipeline.environments import Environments
from torchmatrix.pipeline.progress import Reporter, Task, open_task
from torchmatrix.pipeline.project import Project
from torchmatrix.pipeline.results import TestResult
from torchmatrix.records.build import Built, finished_builds
from torchmatrix.records.evidence import Gpu, Run, add_run
from torchmatrix.sources.tree import Tree
from torchmatrix.storage import write_whole


@dataclass(frozen=True)
class TestRun:
    project: Project
    environments: Environments
    reporter: Reporter
    out: Path
    require_gpu: bool = False
    timeout: float | None = None

    def test(self, combinations: Sequence[Combination]) -> list[TestResult]:
        """One at a time, since they share the GPU."""
        tests = self.test_files()
        wheels = {combination.id: self._wheels(combination) for combination in combinations}
        return [result for each in combinations for result in self._one(each, wheels[each.id], tests)]

    def test_files(self) -> Tree:
        matrix, tree = self.project.matrix, self.project.source.tree
        for index, path in enumerate(matrix.settings.test.sources):
            if not tree.under([path]).files:
                fix = "Paths start from the project's top, and git-ignored files do not count."
                raise BadInput(f"the project has no {path}", fix, place=matrix.place("test", "sources", index))
        return tree.under(matrix.settings.test.sources)

    def _wheels(self, combination: Combination) -> list[Built]:
        found = {built.record.source.subdirectory: built for built in finished_builds(self.out, combination.id)}
        if any(package.subdirectory not in found for package in self.project.packages):
            fix = f"Run `torchmatrix build {combination.id}` first, or name its folder with --out."
            raise BadInput(f"{self.out / combination.id} lacks a finished wheel", fix)
        wheels = [found[package.subdirectory] for package in self.project.packages]
        if any(built.record.source.sha256 != self.project.source.tree.sha256 for built in wheels):
            self.reporter.warn(f"{combination.id}: the sources have changed since the wheel was built")
        return wheels

    def _one(self, combination: Combination, wheels: list[Built], tests: Tree) -> list[TestResult]:
        with open_task(f"{combination.id} tests", self.reporter) as task:
            outcome = None
            error: TorchmatrixError | None = None
            try:
                outcome = self._run(combination, wheels, tests, task)
                error = task.failure("the tests failed") if outcome["status"] == "failed" else None
            except (TorchmatrixError, OSError) as caught:
                error = as_failure(caught)
            results = [self._record(built, outcome, error, task) for built in wheels]
        self.reporter.done(task.name, results[0].status)
        return results

    def _run(self, combination: Combination, wheels: list[Built], tests: Tree, task: Task) -> dict[str, Any]:
        environment = self.environments.prepare(self.project.recipe(combination), task).environment
        with task.stage("test"), open_steps(environment, Access(network=True, gpus=True)) as steps:
            if self.require_gpu and not steps.call("probe", {}, task.log)["gpus"]:
                fix = "Run this where `nvidia-smi` works; a container also needs the NVIDIA Container Toolkit."
                raise MachineLacks(f"--require-gpu was given, and the {environment.engine} engine has no GPU", fix)
            steps.send(tests, "tests")
            for built in wheels:
                steps.workspace.copy_in(built.wheel, built.record.wheel)
            command = self.project.matrix.settings.test.command
            job = {"wheels": [built.record.wheel for built in wheels], "torch": combination.torch, "command": command}
            return {"engine": environment.engine, **steps.call("runtests", job, task.log, self.timeout)}

    def _record(
        self, built: Built, outcome: dict[str, Any] | None, error: TorchmatrixError | None, task: Task
    ) -> TestResult:
        record, log = built.record, task.keep_log(built.folder / "test.log")
        if outcome is None:
            return TestResult(record.id, record.package, "failed", log=log, error=error)
        gpu = Gpu(**outcome["gpus"][0], driver=outcome["driver"]) if outcome["gpus"] else None
        native = [str(arch) for arch in record.code.sass if gpu and arch.sass_runs_on(Arch.parse(gpu.arch))]
        jitted = [str(arch) for arch in record.code.ptx if gpu and arch.ptx_runs_on(Arch.parse(gpu.arch))]
        run = Run(
            time=datetime.now(timezone.utc).isoformat(timespec="seconds"),
            id=record.id,
            wheel_sha256=record.sha256,
            tested_sha256=record.sha256,
            engine=outcome["engine"],
            status=outcome["status"],
            counts=outcome["counts"],
            gpu=gpu,
            arch=(native or jitted)[-1] if native or jitted else None,
            level="native" if native else "ptx" if jitted else None,
        )
        add_run(built.folder, run)
        if outcome["junit"]:
            write_whole(built.folder / "junit.xml", outcome["junit"].encode())
        return TestResult(record.id, record.package, run.status, run, log, error)
