"""Added by torchmatrix. If torch was changed and a binary of this wheel no longer loads, the error says so.

It refuses nothing: the loader is always asked first, and its error keeps its type. Under the torch that the wheel was
built for, the loader is left alone. torch itself is not imported.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_WHEEL: dict[str, Any] = {}
_HOME = os.path.dirname(os.path.realpath(__file__))
_OF_THE_LOADER = ("undefined symbol", "cannot open shared object", "not found (required by")


def _installed_torch() -> tuple[str, str | None] | None:
    """Its release and its CUDA, as torch/version.py states them."""
    import re
    from importlib.util import find_spec

    try:
        spec: Any = find_spec("torch")
        with open(os.path.join(os.path.dirname(spec.origin), "version.py"), encoding="utf-8") as file:
            stated = dict(re.findall(r"""^(__version__|cuda)\b[^=\n]*= *['"]([^'"+]+)""", file.read(), re.MULTILINE))
        return stated["__version__"], ".".join(stated.get("cuda", "").split(".")[:2]) or None
    except Exception:
        return None


def _is_served(torch: str, cuda: str | None) -> bool:
    if not _WHEEL["oldest"]:
        return (torch, cuda) == (_WHEEL["torch"], _WHEEL["cuda"])
    ours, theirs = _numbers(_WHEEL["cuda"]), _numbers(cuda or "")
    return _numbers(torch) >= _numbers(_WHEEL["oldest"]) and theirs[0] == ours[0] and theirs >= ours


def _numbers(version: str) -> list[int]:
    import re

    return [*map(int, re.findall("[0-9]+", version)), 0, 0, 0][:3]


def _complaint() -> str | None:
    """What to say if a binary does not load. It is None unless torch is known to be another than the wheel's."""
    installed = _installed_torch()
    if installed is None or _is_served(*installed):
        return None
    torch, cuda = installed
    return (
        f"{_WHEEL['name']} was built for torch {_WHEEL['serves']} with CUDA {_WHEEL['cuda']}, and does not load under "
        f"torch {torch} {f'with CUDA {cuda}' if cuda else 'without CUDA'}, which is installed now. Install its wheel "
        f"for this torch, go back to torch {_WHEEL['torch']}, or build it again: `{_WHEEL['build']}`."
    )


def _is_ours(path: Any) -> bool:
    is_file = isinstance(path, (str, os.PathLike)) and os.path.isfile(path)
    return is_file and os.fsdecode(os.path.realpath(path)).startswith(_HOME + os.sep)


def _explain_module(spec: Any, complaint: str) -> None:
    create = spec.loader.create_module

    def create_module(spec: Any) -> Any:
        try:
            return create(spec)
        except ImportError as error:
            if any(words in str(error) for words in _OF_THE_LOADER):
                raise ImportError(complaint, name=error.name, path=error.path) from error
            raise

    spec.loader.create_module = create_module


def _explain_libraries(complaint: str) -> None:
    """torch.ops.load_library comes through here too."""
    import ctypes

    load = ctypes.CDLL.__init__

    def __init__(self: Any, name: Any, *arguments: Any, **options: Any) -> None:
        try:
            load(self, name, *arguments, **options)
        except OSError as error:
            if _is_ours(name) and any(words in str(error) for words in _OF_THE_LOADER):
                raise OSError(complaint) from error
            raise

    ctypes.CDLL.__init__ = __init__  # type: ignore[method-assign]


class _Finder:
    """Finds this wheel's extension modules just as Python would."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        complaint = _complaint() if name in _WHEEL["modules"] else None
        if complaint is None:
            return None
        from importlib.machinery import ExtensionFileLoader, PathFinder

        spec = PathFinder.find_spec(name, path, target)
        if spec and isinstance(spec.loader, ExtensionFileLoader) and _is_ours(spec.origin):
            _explain_module(spec, complaint)
        return spec


def _watch() -> None:
    # Outside a package this runs whenever Python starts, so torch is not looked at until a module is asked for.
    if __package__:
        complaint = _complaint()
        if complaint is None:
            return
        _explain_libraries(complaint)
    names = [getattr(finder, "__name__", "") for finder in sys.meta_path]
    if "PathFinder" in names:
        sys.meta_path.insert(names.index("PathFinder"), _Finder())


if _WHEEL:
    _watch()
