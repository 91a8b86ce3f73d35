"""The local engine, around a user's own Python and torch in place of locked ones. Nothing is installed there."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from torchmatrix.engines import local
from torchmatrix.engines.cuda_home import installed_toolkit, lacking_libraries
from torchmatrix.engines.extended import Extended
from torchmatrix.errors import MachineLacks
from torchmatrix.host.process import Log
from torchmatrix.inside.shared.resources import Resources, usable_resources
from torchmatrix.interpreter.build_tools import build_tools
from torchmatrix.interpreter.probe import Interpreter
from torchmatrix.packages.pinning import remembered_pins
from torchmatrix.packages.recipe import Recipe, Request, toolchain_requests


@dataclass(frozen=True)
class InterpreterEngine:
    interpreter: Interpreter
    for_wheel: bool = True
    """Whether to add the tools that make a wheel. A shell does not need them."""
    name = "local"

    def resources(self) -> Resources:
        return usable_resources()

    def requests(self, recipe: Recipe) -> dict[str, Request]:
        local.check_machine()
        local.check_apt(recipe.apt)
        cuda = recipe.combination.cuda
        requests = toolchain_requests(cuda, recipe.combination.gcc, libraries=lacking_libraries(self._sites))
        parts = local.toolchain_parts(requests, cuda)
        if "cuda" in parts and installed_toolkit(cuda) and not _can_be_resolved(requests["cuda"]):
            parts.remove("cuda")
        return {part: requests[part] for part in parts}

    def prepare(self, recipe: Recipe, log: Log) -> Extended:
        own = self.interpreter
        environment = local.around(Path(own.executable), self._sites, recipe.combination.cuda, recipe.pins, log)
        # A build gets none of the user's PYTHONPATH, unless that is how torch is found, as under a cluster's modules.
        named = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
        kept = named if own.torch_site in named else []
        visible = [path for path in own.path if path in kept or path not in named]
        tools = build_tools(replace(own, path=visible), recipe.needs, for_wheel=self.for_wheel)
        variables = {
            "PYTHONPATH": os.pathsep.join([*([str(tools)] if tools else []), *kept]),
            "LD_LIBRARY_PATH": os.pathsep.join(own.library_path),
            # A build has another HOME, so Python must be told where the user's own packages are.
            "PYTHONUSERBASE": own.user_base,
            "PYTHONNOUSERSITE": None if own.user_base else "1",
        }
        given = {name: value for name, value in variables.items() if value}
        return Extended(environment, given, tools and tools / "bin")

    @property
    def _sites(self) -> list[Path]:
        return list(map(Path, dict.fromkeys(filter(None, [*self.interpreter.sites, self.interpreter.torch_site]))))


def _can_be_resolved(request: Request) -> bool:
    try:
        remembered_pins(request, {})
    except MachineLacks:
        return False
    return True
