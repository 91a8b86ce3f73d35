"""Call a project's PEP 517 backend, without isolation, so that it builds against this environment's torch."""

from __future__ import annotations

import functools
import gc
import importlib
import importlib.util
import os
import sys
import zipfile
from pathlib import Path
from typing import Any, Callable

from .attempt import Attempt, ledger_of
from .layer import enter_layer, run_pip_apart
from .old_setup import OldSetup
from .setup_shims import keep_arch_list, keep_compilers, separate_objects, shim_gpu, shim_usual_toolkit


def main(attempt: Attempt, work: str) -> int:
    ledger, policy, package = ledger_of(work), attempt.toolchain.policy, attempt.package
    enter_layer(Path(work, "layer"))
    _after_import("pip._internal.cli.main", run_pip_apart)
    if "gpu" in policy.mend:
        _after_import("torch", lambda torch: shim_gpu(torch, policy.targets, ledger))
    if "archs" in policy.mend:
        planned = os.environ["TORCH_CUDA_ARCH_LIST"]
        _after_import("torch.utils.cpp_extension", lambda module: keep_arch_list(module, planned, ledger))
    if "cuda_path" in policy.mend:
        _after_import("torch.utils.cpp_extension", shim_usual_toolkit(ledger))
    if "compiler" in policy.mend:
        keep_compilers(ledger)
    if "same-stem" in policy.old_code:
        _after_import("setuptools", lambda _: separate_objects(ledger, policy.old_code["same-stem"]))
    # setuptools would download what `setup_requires` names, unpinned, and another torch among it.
    _after_import("setuptools", lambda module: setattr(module.Distribution, "fetch_build_eggs", lambda *_: []))
    old_setup = OldSetup(policy.old_code, ledger)
    _after_import("setuptools", old_setup.shim_setuptools)
    old_setup.allow_own_import()
    if not policy.plain:
        _leave_uncompressed(attempt.wheel_folder)
        # Importing torch makes a million objects and no garbage.
        gc.set_threshold(200_000)
    sys.path[:0] = map(os.path.abspath, package.backend_path)
    sys.argv[1:] = []
    module, _, attributes = package.backend.partition(":")
    backend: Any = functools.reduce(getattr, filter(None, attributes.split(".")), importlib.import_module(module))
    backend.build_wheel(attempt.wheel_folder, _config_settings(attempt.setup_args))
    gc.freeze()
    return 0


def _leave_uncompressed(folder: str) -> None:
    """The wheel that is written there is packed anew once it has its label."""
    real = zipfile.ZipFile.writestr

    def writestr(self: zipfile.ZipFile, zinfo_or_arcname: Any, data: Any, *arguments: Any, **keywords: Any) -> None:
        if str(self.filename).startswith(folder + os.sep):
            arguments, keywords = (zipfile.ZIP_STORED,), {}
        real(self, zinfo_or_arcname, data, *arguments, **keywords)

    zipfile.ZipFile.writestr = writestr  # type: ignore[method-assign]


def _config_settings(setup_args: list[str]) -> dict[str, list[str]] | None:
    """Each script gets the options that it names: the list serves all of a project's packages."""
    script = Path("setup.py").read_bytes() if Path("setup.py").is_file() else b""
    options = []
    for option in setup_args:
        if os.fsencode(option.partition("=")[0]) in script:
            options.append(option)
        else:
            print(f"torchmatrix: this setup.py does not name {option}, so it is not given that", flush=True)
    if not options:
        return None
    is_old = int(importlib.import_module("setuptools").__version__.partition(".")[0]) < 64
    return {"--global-option" if is_old else "--build-option": options}


def _after_import(name: str, change: Callable[[Any], object]) -> None:
    """torch takes seconds to import, which a CMake project need not pay; and a script may prepare for the import."""
    if name in sys.modules:
        change(sys.modules[name])
        return

    class Finder:
        is_searching = False

        def find_spec(self, wanted: str, path: object = None, target: object = None) -> Any:
            if wanted != name or self.is_searching:
                return None
            self.is_searching = True
            try:
                spec: Any = importlib.util.find_spec(name)
            finally:
                self.is_searching = False
            if spec and spec.loader:
                execute = spec.loader.exec_module
                spec.loader.exec_module = lambda module: (execute(module), change(module))
            return spec

    sys.meta_path.insert(0, Finder())
