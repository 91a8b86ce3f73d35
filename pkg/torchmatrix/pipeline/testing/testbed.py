"""Where a combination's tests run: the engine that suits its wheels and can reach the GPU."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from torchmatrix.engines.choice import Choice
from torchmatrix.engines.container import ContainerEnvironment
from torchmatrix.engines.local import LocalEngine
from torchmatrix.engines.protocol import Access
from torchmatrix.engines.steps import Steps, open_steps
from torchmatrix.errors import MachineLacks
from torchmatrix.host import process
from torchmatrix.inside.shared import sanitizer
from torchmatrix.interpreter.probe import ask
from torchmatrix.packages.conda import conda_prefix
from torchmatrix.packages.pinning import remembered_pins
from torchmatrix.packages.recipe import Recipe, cuda_request
from torchmatrix.pipeline.environments import Environments, Prepared
from torchmatrix.pipeline.progress import Reporter, Task


@dataclass(frozen=True)
class Testbed:
    steps: Steps
    machine: dict[str, Any]
    """Its GPUs and driver."""

    @property
    def gpu_advice(self) -> str:
        """Why a container has no GPU, and what to do. It is empty for the local engine."""
        environment = self.steps.environment
        return environment.gpu_advice if isinstance(environment, ContainerEnvironment) else ""

    def sanitizer(self, cuda: str, task: Task) -> str:
        if self.steps.environment.engine == "local":
            return sanitizer.find_sanitizer() or _installed_sanitizer(cuda, task)
        found = self.steps.workspace.run(["sh", "-c", "command -v compute-sanitizer"], process.discard)
        if found.code:
            raise MachineLacks("the image has no compute-sanitizer, which comes with CUDA 11.0 and later")
        return found.tail


class _LocalEnvironments(Environments):
    @property
    def choice(self) -> Choice:
        return Choice(LocalEngine(), "")


class Testbeds:
    def __init__(self, environments: Environments, reporter: Reporter) -> None:
        self._chosen = environments
        self._local = _LocalEnvironments(environments.options, reporter, locked=environments.locked)

    def like_build(self, recipe: Recipe, built_with: str, task: Task) -> tuple[Prepared, int]:
        """With the number of compile jobs that it has room for. No image is pulled for a wheel that needed none."""
        environments = self._chosen
        if built_with == "local" and self._local_may_serve(recipe):
            task.log("the local engine built this wheel, so it tests it too")
            environments = self._local
        return environments.prepare(recipe, task), environments.choice.engine.resources().jobs

    @contextmanager
    def open(self, recipe: Recipe, prepared: Prepared, task: Task) -> Iterator[Testbed]:
        with _testbed(prepared, task) as testbed:
            engine = prepared.environment.engine
            if engine == "local" or testbed.machine["gpus"] or not self._has_gpu:
                yield testbed
                return
            cause = f"this machine has a GPU, but {engine} cannot pass it into a container"
            if not self._local_may_serve(recipe):
                task.warn(f"{cause}, so GPU tests will be skipped. {testbed.gpu_advice}")
                yield testbed
                return
        task.warn(f"{cause}; testing with the local engine instead. {testbed.gpu_advice}")
        with _testbed(self._local.prepare(recipe, task), task) as testbed:
            yield testbed

    def _local_may_serve(self, recipe: Recipe) -> bool:
        """Only `auto` has a second engine."""
        with suppress(MachineLacks):
            fallback = self._chosen.choice.fallback
            return bool(fallback and not self._chosen.options.base_image and fallback.parts(recipe))
        return False

    @cached_property
    def _has_gpu(self) -> bool:
        return sys.platform == "linux" and bool(ask(Path(sys.executable), "testbed", {})["gpus"])


@contextmanager
def _testbed(prepared: Prepared, task: Task) -> Iterator[Testbed]:
    with open_steps(prepared.environment, Access(network=True, gpus=True)) as steps:
        yield Testbed(steps, steps.call("testbed", {}, task.log))


def _installed_sanitizer(cuda: str, task: Task) -> str:
    request = cuda_request(cuda, "cuda-sanitizer-api")
    prefix = conda_prefix("sanitizer", remembered_pins(request, {}), task.log)
    if found := shutil.which("compute-sanitizer", path=prefix / "bin"):
        return found
    raise MachineLacks(sanitizer.LACKING, sanitizer.FIX)
