"""Added by torchmatrix. The folders here each hold one whole build, and an import gets the one that suits torch.

Where each package would be, there is a stub that calls `load`.
"""

from __future__ import annotations

import ctypes
import importlib
import json
import os
import sys
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from .build_choice import Torch, choose_build, none_fits

_HOME = os.path.dirname(os.path.abspath(__file__))
_LOADING: set[str] = set()


def load(stub: dict[str, Any]) -> None:
    """Import the real module in place of the stub whose globals these are."""
    name = stub["__spec__"].name
    _tree_for(name)
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    _LOADING.add(name)
    try:
        if stub["__name__"] == "__main__":
            importlib.import_module("runpy").run_module(name, run_name="__main__", alter_sys=True)
        else:
            sys.modules.pop(name, None)
            # Another thread, or a lazy loader, may already hold the stub.
            stub.update(vars(importlib.import_module(name)))
    finally:
        _LOADING.discard(name)


class _Finder:
    """Leads past the stubs, so that `find_spec` and `reload` see the real files."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _LOADING:
            if name not in _merged()["modules"] or not _is_stub(name, PathFinder.find_spec(name, path)):
                return None
            try:
                _tree_for(name)
            except ImportError:
                return None
        tree = _tree_for(name)
        spec = PathFinder.find_spec(name, [os.path.join(tree, *name.split(".")[:-1])])
        if spec is None and name in _LOADING:
            raise ModuleNotFoundError(f"No module named {name!r} in the build {os.path.basename(tree)}", name=name)
        return spec


_FINDER = _Finder()


def _is_stub(name: str, spec: ModuleSpec | None) -> bool:
    """A namesake that comes earlier on the path keeps its place."""
    place = os.path.join(os.path.dirname(_HOME), *name.split("."))
    stubs = (os.path.realpath(place + ending) for ending in (".py", "/__init__.py"))
    return bool(spec and spec.origin and os.path.realpath(spec.origin) in stubs)


def _tree_for(name: str) -> str:
    try:
        return _chosen_tree()
    except ImportError:
        if name in _merged()["compiled"]:
            raise
        # Plain Python may have its own way to do without the binaries.
        return os.path.join(_HOME, _merged()["builds"][-1]["label"])


@lru_cache(maxsize=None)
def _chosen_tree() -> str:
    torch = importlib.import_module("torch")
    cuda = torch.version.cuda and ".".join(torch.version.cuda.split(".")[:2])
    here = Torch(str(torch.__version__).partition("+")[0], cuda, bool(torch._C._GLIBCXX_USE_CXX11_ABI))
    build = choose_build(_merged()["builds"], here)
    if build is None:
        cause, ways = none_fits(_merged(), here)
        raise ImportError("\n  ".join([cause, *ways]))
    for library in build["libraries"]:
        _preload(os.path.join(os.path.dirname(os.path.dirname(str(torch.__file__))), library))
    return os.path.join(_HOME, build["label"])


def _preload(library: str) -> None:
    """The binaries lie deeper than their RUNPATH expects, so what it would find is loaded for them."""
    try:
        ctypes.CDLL(os.path.basename(library), os.RTLD_NOLOAD)
    except OSError:
        with suppress(OSError):
            ctypes.CDLL(library)


@lru_cache(maxsize=None)
def _merged() -> Any:
    with open(os.path.join(_HOME, "torchmatrix.json"), encoding="utf-8") as file:
        return json.load(file)
