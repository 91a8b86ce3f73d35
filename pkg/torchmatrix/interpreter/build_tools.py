"""What a build needs and a user's environment lacks, kept in the cache and shown to the build alone."""

from collections.abc import Sequence
from pathlib import Path

from torchmatrix.compat import facts
from torchmatrix.errors import MachineLacks
from torchmatrix.files.atomic import fingerprint
from torchmatrix.host.cache import cached_folder
from torchmatrix.interpreter.apply import install_exactly
from torchmatrix.interpreter.installed import read_installed, readable
from torchmatrix.interpreter.plan import numpy_limit
from torchmatrix.interpreter.probe import Interpreter
from torchmatrix.interpreter.resolution import Conflict, resolve_changes


def build_tools(interpreter: Interpreter, needs: Sequence[str], *, for_wheel: bool) -> Path | None:
    """A folder to put first on the interpreter's path. None if it has all that is needed."""
    installed = read_installed(interpreter)
    release = facts.release_of(interpreter.torch_release)
    # torch.utils.cpp_extension imports setuptools. Below 61, that ignores pyproject.toml and builds UNKNOWN-0.0.0.
    wanted = [*needs, f"setuptools{release.setuptools if release else ''}"]
    wanted += ["setuptools>=61", "packaging", "pip", "wheel"] if for_wheel else []
    requirements = installed.applying(readable(wanted))
    if "numpy" in installed.packages:
        # The wheel is for this environment alone, so it is compiled against the NumPy that it will meet.
        requirements = [each for each in requirements if each.name not in ("numpy", "oldest-supported-numpy")]
    elif for_wheel:
        # Many setup.py scripts import NumPy without declaring it.
        requirements += readable([numpy_limit(interpreter, installed)])
    try:
        changes = resolve_changes(Path(interpreter.executable), installed, requirements, {"torch", "numpy"})
    except Conflict as conflict:
        cause = f"what the build needs cannot be had beside torch {interpreter.torch}: {conflict}"
        raise MachineLacks(cause, "Loosen the project's build requirements with --patch.") from None
    if not (pins := sorted(change.pin for change in changes)):
        return None
    # The folder is for one interpreter, because the scripts that are installed in it hold that interpreter's path.
    name = f"build-tools-{fingerprint([interpreter.executable, interpreter.abi, pins])[:10]}"
    return cached_folder("environments", name, lambda into: install_exactly(interpreter, pins, "--target", str(into)))
