"""Describe a user's own interpreter as a combination of CUDA, torch, Python and archs."""

from collections.abc import Callable

from torchmatrix.compat import facts
from torchmatrix.compat.arch import GpuCode, names
from torchmatrix.compat.compilers import choose_gcc
from torchmatrix.compat.targets import choose_targets, default_wish, nearest_possible
from torchmatrix.errors import BadInput, MachineLacks
from torchmatrix.interpreter.probe import Interpreter
from torchmatrix.matrix.combination import BaseImage, Combination


def combination_of(
    interpreter: Interpreter, named: GpuCode, gcc: int | None, warn: Callable[[str], None]
) -> Combination:
    """The interpreter's combination. Its archs are those named, else this machine's, else all that torch runs on."""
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
        warn(f"there is no GPU here, so this is for {' '.join(names(wish.sass))}; --arch names fewer")
    code = _possible(wish, cuda, torch, is_named=bool(named))
    image = BaseImage("", "", None, serves=False)
    return Combination(
        cuda, torch, interpreter.python, code, (), bool(named), choose_gcc(cuda, torch, gcc, "--gcc"), image
    )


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
