"""Where a combination's tests run: the engine that suits its wheels and can reach the GPU."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import datetime, timezone
from functools import cached_property
from pathlib import Path

from torchmatrix.compat.versions import order
from torchmatrix.engines.container import ContainerEnvironment
from torchmatrix.engines.local import LocalEngine
from torchmatrix.engines.protocol import Access
from torchmatrix.engines.steps import Steps, TimedOut, open_steps
from torchmatrix.errors import MachineLacks
from torchmatrix.host import process
from torchmatrix.inside.shared import sanitizer
from torchmatrix.inside.shared.probing import GpuFacts, GpuRequest
from torchmatrix.inside.shared.testing import TrialRequest, TrialResult, WatcherRequest
from torchmatrix.interpreter.probe import ask
from torchmatrix.matrix.combination import Combination
from torchmatrix.packages.conda import conda_prefix
from torchmatrix.packages.pinning import remembered_pins
from torchmatrix.packages.recipe import Recipe, cuda_request
from torchmatrix.pipeline.building.spec import CompileOptions
from torchmatrix.pipeline.environments import Environments, Prepared
from torchmatrix.pipeline.progress import Reporter, Task
from torchmatrix.pipeline.testing.trial import TestOptions, Trial
from torchmatrix.records.build import Built
from torchmatrix.records.outcome import Device, Outcome


@dataclass(frozen=True)
class Testbed:
    steps: Steps
    machine: GpuFacts
    combination: Combination
    options: TestOptions
    task: Task

    def run(self, trial: Trial, command: str) -> Outcome:
        task, machine = self.task, self.machine
        self._check_gpu()
        files, start = [file.name for file in trial.files], task.log_file.stat().st_size if trial.variant else 0
        stub = None if machine.gpus else f"{self.steps.environment.layout.cuda_home}/lib64/stubs/libcuda.so"
        request = TrialRequest(files, command, self.combination.torch, bool(machine.gpus), self._sanitizer, stub)
        with task.stage(f"test as {trial.variant}" if trial.variant else "test"):
            for file in trial.files:
                self.steps.workspace.copy_in(file, file.name)
            try:
                result = self.steps.call(request, task.log, self.options.timeout)
            except TimedOut as error:
                result = TrialResult("failed", f"the tests were {error.cause} (--timeout)")
        return Outcome(
            time=datetime.now(timezone.utc),
            id=self.combination.id,
            engine=self.steps.environment.engine,
            command=command,
            variant=trial.variant,
            wheels=trial.subjects,
            gpus=[Device(name=gpu.name, arch=gpu.arch) for gpu in machine.gpus],
            driver=machine.driver,
            sanitized=self.options.sanitize,
            require_gpu=self.options.require_gpu,
            log=task.log_file.read_bytes()[start:].decode(errors="replace"),
            **asdict(result),
        )

    def _check_gpu(self) -> None:
        options = self.options
        flags = {"--require-gpu": options.require_gpu, "--sanitize": options.sanitize, "--all-archs": options.all_archs}
        flag = next((flag for flag, is_given in flags.items() if is_given), None)
        if flag and not self.machine.gpus:
            fix = "Run this where `nvidia-smi` works, or take the tests there with --bundle."
            cause = f"{flag} was given, and the {self.steps.environment.engine} engine has no GPU"
            raise MachineLacks(cause, f"{self.gpu_advice} {fix}".lstrip())

    @property
    def gpu_advice(self) -> str:
        """Why a container has no GPU, and what to do. It is empty for the local engine."""
        environment = self.steps.environment
        return environment.gpu_advice if isinstance(environment, ContainerEnvironment) else ""

    @cached_property
    def _sanitizer(self) -> str | None:
        if not self.options.sanitize:
            return None
        if self.steps.environment.engine == "local":
            return sanitizer.find_sanitizer() or _installed_sanitizer(self.combination.cuda, self.task)
        found = self.steps.workspace.run(["sh", "-c", "command -v compute-sanitizer"], process.discard)
        if found.code:
            raise MachineLacks("the image has no compute-sanitizer, which comes with CUDA 11.0 and later")
        return found.tail


class Testbeds:
    def __init__(self, environments: Environments, reporter: Reporter) -> None:
        self._chosen = environments
        self._local = Environments(environments.options, reporter, locked=environments.locked, engine=LocalEngine())

    def like_build(
        self, recipe: Recipe, built: Built, options: TestOptions, task: Task
    ) -> tuple[Prepared, CompileOptions]:
        """Prepare an environment like the one that built the wheel, and the options for compiling variants in it.

        No image is pulled for a wheel that was built without one.
        """
        environments = self._chosen
        if built.record.engine == "local" and self._local_may_serve(recipe):
            task.log("the local engine built this wheel, so it tests it too")
            environments = self._local
        prepared, jobs = environments.prepare(recipe, task), environments.choice.engine.resources().jobs
        return prepared, CompileOptions(options.jobs or jobs, options.jobs is not None, timeout=options.timeout)

    @contextmanager
    def open(self, recipe: Recipe, prepared: Prepared, options: TestOptions, task: Task) -> Iterator[Testbed]:
        with _testbed(prepared, recipe.combination, options, task) as testbed:
            engine = prepared.environment.engine
            if engine == "local" or testbed.machine.gpus or not self._has_gpu:
                yield testbed
                return
            cause = f"this machine has a GPU, but {engine} cannot pass it into a container"
            if not self._local_may_serve(recipe):
                task.warn(f"{cause}, so GPU tests will be skipped. {testbed.gpu_advice}")
                yield testbed
                return
        task.warn(f"{cause}; testing with the local engine instead. {testbed.gpu_advice}")
        with _testbed(self._local.prepare(recipe, task), recipe.combination, options, task) as testbed:
            yield testbed

    def _local_may_serve(self, recipe: Recipe) -> bool:
        """Whether the local engine can take over for this recipe, which it may only do under `--engine auto`."""
        with suppress(MachineLacks):
            fallback = self._chosen.choice.fallback
            return bool(fallback and not self._chosen.options.base_image and fallback.requests(recipe))
        return False

    @cached_property
    def _has_gpu(self) -> bool:
        return sys.platform == "linux" and bool(ask(Path(sys.executable), GpuRequest()).gpus)


@contextmanager
def _testbed(prepared: Prepared, combination: Combination, options: TestOptions, task: Task) -> Iterator[Testbed]:
    with open_steps(prepared.environment, Access(network=True, gpus=True)) as steps:
        machine = steps.call(GpuRequest(), task.log)
        if machine.gpus:
            steps.call(WatcherRequest(prepared.environment.layout.tool("gcc")), task.log)
        yield Testbed(steps, machine, combination, options, task)


def _installed_sanitizer(cuda: str, task: Task) -> str:
    # conda-forge has the sanitizer from CUDA 12.0, and that version also checks older programs.
    request = cuda_request(max(cuda, "12.0", key=order), "cuda-sanitizer-api")
    prefix = conda_prefix("sanitizer", remembered_pins(request, {}), task.log)
    if found := shutil.which("compute-sanitizer", path=prefix / "bin"):
        return found
    raise MachineLacks(sanitizer.LACKING, sanitizer.FIX)
