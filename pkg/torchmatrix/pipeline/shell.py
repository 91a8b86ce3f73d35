"""`shell`: a combination's environment, or the user's own interpreter, with the toolchain active."""

import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.compat.arch import GpuCode
from torchmatrix.engines.container import ContainerEnvironment
from torchmatrix.engines.protocol import Access, EngineOptions, Environment
from torchmatrix.engines.steps import open_steps
from torchmatrix.inside.shared.building import ShellRequest
from torchmatrix.inside.shared.resources import usable_resources
from torchmatrix.interpreter.combination import combination_of
from torchmatrix.interpreter.engine import InterpreterEngine
from torchmatrix.interpreter.probe import probe_interpreter
from torchmatrix.matrix.combination import Combination
from torchmatrix.matrix.settings import BuildSettings
from torchmatrix.packages.recipe import Recipe
from torchmatrix.pipeline.building.compile import toolchain_for
from torchmatrix.pipeline.building.compiler_cache import PackageCache, compiler_cache
from torchmatrix.pipeline.building.spec import CompileOptions
from torchmatrix.pipeline.environments import Environments
from torchmatrix.pipeline.progress import Reporter, open_task
from torchmatrix.pipeline.project import Project
from torchmatrix.sources.old_python.edits import hook_rules


@dataclass(frozen=True)
class Shell:
    environment: Environment
    combination: Combination
    settings: BuildSettings
    reporter: Reporter
    layered: bool

    def enter(self, command: Sequence[str], *, plain: bool = False, allow_changed_results: bool = False) -> int:
        """Run the command, or a shell, in the current folder, and return its exit code."""
        options = CompileOptions(usable_resources().jobs, plain=plain)
        settings = self.settings.allowing(changed_results=allow_changed_results)
        toolchain = toolchain_for(self.combination, settings, self.environment.layout, options, {})
        cache = PackageCache(self.combination.cuda, "-shell")
        rules = hook_rules(self.settings.mend.rules(self.combination.versions))
        # CMake and ninja remember the compilers' paths, and start again or fail when those change.
        access = Access(network=True, gpus=True, mount=Path.cwd(), lasting=("toolchain", "inside"))
        with (
            open_steps(self.environment, access) as steps,
            nullcontext() if plain else compiler_cache(cache, steps, self.reporter.warn),
        ):
            return steps.attach(ShellRequest(toolchain, self.combination.id, list(command), self.layered, rules))


def combination_shell(
    project: Project, combination: Combination, environments: Environments, reporter: Reporter
) -> Shell:
    environment = _prepare(project.recipe(combination), environments, reporter)
    return Shell(environment, combination, project.matrix.settings.build, reporter, layered=True)


def interpreter_shell(python: Path, archs: GpuCode, reporter: Reporter) -> Shell:
    interpreter = probe_interpreter(python)
    combination = combination_of(interpreter, archs, None, reporter.warn)
    engine = InterpreterEngine(interpreter, for_wheel=False)
    environments = Environments(EngineOptions("local"), reporter, locked=None, engine=engine)
    needs = ("cmake",) if Path("CMakeLists.txt").exists() and not shutil.which("cmake") else ()
    environment = _prepare(Recipe(combination, {}, needs=needs), environments, reporter)
    return Shell(environment, combination, BuildSettings(), reporter, layered=False)


def _prepare(recipe: Recipe, environments: Environments, reporter: Reporter) -> Environment:
    with open_task(recipe.combination.id, reporter) as task:
        environment = environments.prepare(recipe, task).environment
        if isinstance(environment, ContainerEnvironment) and environment.old_driver:
            task.warn(f"this shell has no GPU. {environment.old_driver}")
    reporter.done(task.name, "ready")
    return environment
