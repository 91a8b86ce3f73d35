"""`test`: install each combination's wheels clean, run the tests, and add the run to the evidence."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from torchmatrix.errors import BadInput, TorchmatrixError
from torchmatrix.files.atomic import check_writable
from torchmatrix.files.tree import Tree
from torchmatrix.host.failures import as_failure
from torchmatrix.matrix.combination import Combination
from torchmatrix.pipeline.building.dist import finished_wheels
from torchmatrix.pipeline.progress import Reporter, Task, open_task
from torchmatrix.pipeline.project import Project
from torchmatrix.pipeline.results import TestResult
from torchmatrix.pipeline.testing.evidence import FAILED_LOG, record_outcome, unfinished
from torchmatrix.pipeline.testing.testbed import Testbeds
from torchmatrix.pipeline.testing.trial import TestOptions, Trial, files_for_tests
from torchmatrix.pipeline.testing.variants import Variants
from torchmatrix.records.build import Built
from torchmatrix.records.outcome import Outcome


@dataclass(frozen=True)
class TestRun:
    project: Project
    testbeds: Testbeds
    reporter: Reporter
    out: Path
    options: TestOptions = field(default_factory=TestOptions)

    def test(self, combinations: Sequence[Combination]) -> list[TestResult]:
        """Test the combinations one at a time, since they share the GPU. A failure does not stop the others."""
        tests = files_for_tests(self.project)
        return [result for each in combinations for result in self._one(each, tests)]

    def wheels(self, combination: Combination) -> list[Built]:
        wheels = finished_wheels(self.project, combination, self.out)
        if self.options.all_archs:
            Variants(self.project, combination, wheels).check_same_sources()
        elif any(built.record.source.sha256 != self.project.source.tree.sha256 for built in wheels):
            self.reporter.warn(f"{combination.id}: files of the project have changed since the wheel was built")
        return wheels

    def _one(self, combination: Combination, tests: Tree) -> list[TestResult]:
        try:
            wheels = self.wheels(combination)
            trial = Trial.as_published(wheels, self.options)
        except BadInput as error:
            return [TestResult(combination.id, each.name, "failed", error=error) for each in self.project.packages]
        for built in wheels:
            check_writable(built.folder)
            (built.folder / FAILED_LOG).unlink(missing_ok=True)
        results: list[TestResult] = []
        with open_task(f"{combination.id} tests", self.reporter) as task:
            try:
                for outcome in self._outcomes(combination, trial, tests, task):
                    results += record_outcome(outcome, wheels, self.reporter, is_partial=bool(self.options.arguments))
            except (TorchmatrixError, OSError) as caught:
                failure = as_failure(caught)
                results += [unfinished(built, failure, task) for built in wheels]
        self.reporter.done(task.name, "failed" if any(result.error for result in results) else results[0].status)
        return results

    def _outcomes(self, combination: Combination, published: Trial, tests: Tree, task: Task) -> Iterator[Outcome]:
        wheels = published.wheels
        recipe, command = self.project.recipe(combination), self.project.matrix.settings.test.command
        if self.options.arguments:
            command = f"{command.rstrip()} {shlex.join(self.options.arguments)}"
        prepared, compiling = self.testbeds.like_build(recipe, wheels[0], self.options, task)
        with self.testbeds.open(recipe, prepared, self.options, task) as testbed:
            testbed.steps.send(tests, "tests")
            yield (first := testbed.run(published, command))
            if self.options.all_archs and first.status != "absent":
                variants = Variants(self.project, combination, wheels)
                for trial in variants.trials(variants.archs_to_run(testbed.machine, task), prepared, compiling, task):
                    yield testbed.run(trial, command)
