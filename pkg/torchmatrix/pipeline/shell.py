"""`shell`: a combination's environment, or the user's own interpreter, with the toolchain active."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.compat.arch import GpuCode
from torchmatrix.engines.container import ContainerEnvironment
from torchmatrix.engines.protocol import Access, Environment
from torchmatrix.engines.steps import open_steps
from torchmatrix.inside.shared.resources import usable_resources
from torchmatrix.interpreter.probe import probe_interpreter
from torchmatrix.matrix.combination import Combination
from torchmatrix.matrix.settings import BuildSettings
from torchmatrix.pipeline.building.compiler_cache import PackageCache, compiler_cache
from torchmatrix.pipeline.building.toolchain import CompileOptions, toolchain_job
from torchmatrix.pipeline.environments import Environments
from torchmatrix.pipeline.own_python import combination_of, toolchain_around
from torchmatrix.pipeline.progress import Reporter, open_task
from torchmatrix.pipeline.project import Project


@dataclass(frozen=True)
class Shell:
    environment: Environment
    combination: Combination
    settings: BuildSettings
    reporter: Reporter
    layered: bool
    """Whether what pip installs ends with the shell. Around the user's own interpreter, it goes where they expect."""

    def enter(self, command: Sequence[str], *, plain: bool = False) -> int:
        """In the current folder. Returns the command's exit code."""
        job = toolchain_job(self.combination, self.settings, CompileOptions(usable_resources().jobs, plain=plain), {})
        with (
            open_steps(self.environment, Access(network=True, gpus=True, mount=Path.cwd())) as steps,
            nullcontext()
            if plain
            else compiler_cache(PackageCache(self.combination.cuda, "-shell"), steps, self.reporter.warn),
        ):
            return steps.attach(
                "shell", {**job, "layered": self.layered, "name": self.combination.id, "command": list(command)}
            )


def combination_shell(
    project: Project, combination: Combination, environments: Environments, reporter: Reporter
) -> Shell:
    with open_task(combination.id, reporter) as task:
        environment = environments.prepare(project.recipe(combination), task).environment
        if isinstance(environment, ContainerEnvironment) and environment.old_driver:
            task.warn(f"this shell has no GPU. {environment.old_driver}")
    reporter.done(combination.id, "ready")
    return Shell(environment, combination, project.matrix.settings.build, reporter, layered=True)


def interpreter_shell(python: Path, archs: GpuCode, reporter: Reporter) -> Shell:
    interpreter = probe_interpreter(python)
    with open_task(python.name, reporter) as task:
        combination = combination_of(interpreter, archs, task)
        environment = toolchain_around(python, interpreter, combination, task).environment
    reporter.done(task.name, "ready")
    return Shell(environment, combination, BuildSettings(), reporter, layered=False)
