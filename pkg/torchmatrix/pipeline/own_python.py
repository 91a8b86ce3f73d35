"""The combination that a user's own interpreter amounts to, and a toolchain around it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from torchmatrix.compat import facts
from torchmatrix.compat.arch import GpuCode, names
from torchmatrix.compat.compilers import choose_gcc
from torchmatrix.compat.targets import choose_targets, default_wish, nearest_possible
from torchmatrix.engines import local
from torchmatrix.engines.cuda_home import brings_libraries, installed_toolkit
from torchmatrix.engines.extended import Extended
from torchmatrix.errors import BadInput, MachineLacks
from torchmatrix.interpreter.build_tools import build_tools
from torchmatrix.interpreter.probe import Interpreter
from torchmatrix.matrix.combination import BaseImage, Combination
from torchmatrix.packages.pinning import remembered_pins
from torchmatrix.packages.recipe import toolchain_requests
from torchmatrix.pipeline.environments import Prepared
from torchmatrix.pipeline.progress import Task


def combination_of(interpreter: Interpreter, named: GpuCode, task: Task) -> Combination:
    """For the archs named, else for this machine's GPUs, else for all that this torch runs on."""
    cuda, torch = interpreter.cuda_torch()
    if not interpreter.has_headers:
        fix = f"Install them: `sudo apt-get install python{interpreter.python}-dev`, or python3-devel."
        raise MachineLacks("it lacks its C headers (Python.h)", fix, place=interpreter.executable)
    wish = named or GpuCode.of(gpu.arch for gpu in interpreter.gpus) or default_wish(cuda, torch)
    if not wish:
        raise MachineLacks(
            f"there is no GPU here, and the archs of CUDA {cuda} are not known", "Name them with --arch."
        )
    if not named and not interpreter.gpus:
        task.warn(f"there is no GPU here, so this is for {' '.join(names(wish.sass))}; --arch names fewer")
    code = _possible(wish, cuda, torch, is_named=bool(named))
    image = BaseImage("", "", None, serves=False)
    return Combination(cuda, torch, interpreter.python, code, (), bool(named), choose_gcc(cuda, torch), image)


def toolchain_around(
    python: Path, interpreter: Interpreter, combination: Combination, task: Task, needs: Sequence[str] | None = None
) -> Prepared:
    """`needs` are the build requirements of the wheels to be made; a shell has none. Nothing is installed there."""
    local.check_machine()
    sites = list(map(Path, dict.fromkeys(filter(None, [*interpreter.sites, interpreter.torch_site]))))
    requests = toolchain_requests(combination.cuda, combination.gcc, libraries=not brings_libraries(sites))
    pins = {}
    with task.stage("environment"):
        for part in local.toolchain_parts(requests, combination.cuda):
            try:
                pins[part] = remembered_pins(requests[part], {})
            except MachineLacks:
                if part != "cuda" or installed_toolkit(combination.cuda) is None:
                    raise
        environment = local.around(python, sites, combination.cuda, pins, task.log)
        # A build gets none of the user's PYTHONPATH, unless that is how torch is found, as under a cluster's modules.
        named = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
        kept = named if interpreter.torch_site in named else []
        visible = [path for path in interpreter.path if path in kept or path not in named]
        tools = build_tools(replace(interpreter, path=visible), needs or (), for_wheel=needs is not None)
    variables = {
        "PYTHONPATH": os.pathsep.join([*([str(tools)] if tools else []), *kept]),
        "LD_LIBRARY_PATH": os.pathsep.join(interpreter.library_path),
        # Its HOME is not the user's.
        "PYTHONUSERBASE": interpreter.user_base,
        "PYTHONNOUSERSITE": None if interpreter.user_base else "1",
    }
    extended = Extended(
        environment, {name: value for name, value in variables.items() if value}, tools and tools / "bin"
    )
    return Prepared(extended, pins, list(pins))


def _possible(wish: GpuCode, cuda: str, torch: str, *, is_named: bool) -> GpuCode:
    targets = choose_targets(wish, cuda, torch)
    kept = list(targets.code.sass)
    for arch, reason in targets.dropped:
        # A card newer than the toolkit may run an older arch's code, as an RTX 4090 runs sm_86 under CUDA 11.7.
        older, build = nearest_possible(arch, cuda, torch), facts.builds().get((torch, cuda))
        if not is_named and older and older <= arch and not (build and build.code and not build.code.runs_on(arch)):
            kept.append(older)
        elif is_named:
            raise BadInput(f"{arch} is impossible here: {reason}", f"The nearest is {older}.", place="--arch")
        else:
            raise MachineLacks(f"this machine's {arch} cannot be served: {reason}", "Install a torch that runs on it.")
    return choose_targets(GpuCode.of(kept, targets.code.ptx if is_named else ()), cuda, torch).code
