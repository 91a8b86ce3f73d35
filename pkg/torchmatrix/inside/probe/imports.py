"""Import modules after torch, as a user would; or only find where they are."""

from __future__ import annotations

import importlib
import importlib.util
import traceback

from ..shared.probing import ImportRequest, ImportResult


def main(request: ImportRequest, work: str) -> ImportResult:
    """Import or find the modules. If an import fails, its traceback is printed and the result names it."""
    for module in [] if request.find_only else request.modules:
        try:
            importlib.import_module("torch")
            importlib.import_module(module)
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            return ImportResult(failed=module, error=f"{type(error).__name__}: {error}")
    return ImportResult({module: _places(module) for module in request.modules})


def _places(module: str) -> list[str]:
    """Where a top-level module or package is. Finding it runs none of its code."""
    spec = importlib.util.find_spec(module)
    return list(spec.submodule_search_locations or filter(None, [spec.origin])) if spec else []
