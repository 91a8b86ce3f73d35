"""torch.utils.ffi for today's torch. Importing this puts it in that module's place."""

from __future__ import annotations

import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import Any, Sequence
from unittest import mock

import cffi
import torch.utils
from torch.utils import cpp_extension

from . import headers, kernels, tensors

EXTENSIONS: dict[Path, Extension] = {}
"""By the folder of the package that each becomes."""

_HERE = Path(__file__).resolve().parent
_GENERATED = "# Generated for torch.utils.ffi. A build replaces this file.\n"
# Compilers of that time only warned of these, and let several files define `state`.
_LENIENT = ("implicit-function-declaration", "implicit-int", "incompatible-pointer-types", "int-conversion")
_C_FLAGS = ["-std=gnu11", "-fcommon", *(f"-Wno-error={name}" for name in _LENIENT)]
_PATHS = ("include_dirs", "library_dirs", "extra_objects")


class Extension(cffi.FFI):  # type: ignore[misc]
    def __init__(
        self, folder: Path, base: Path, declared: list[Path], with_cuda: bool, options: dict[str, Any]
    ) -> None:
        super().__init__()
        self._folder, self._declared, self._with_cuda, self._options = folder, declared, with_cuda, options
        self._base, self._start, self._is_built = base, Path.cwd(), False

    def distutils_extension(self, *_: object, **__: object) -> None:
        """It is built in place, so setuptools has nothing to do for it."""

    def build(self) -> None:
        if self._is_built:
            return
        self._is_built = True
        name, work = f"_{self._folder.name}", _HERE / "work"
        shutil.rmtree(work, ignore_errors=True)
        headers.write(work / "include")
        kernels.compile_objects(list(map(Path, self._options["extra_objects"])), self._start, _HERE.parent, work)
        # A script may have cleaned up.
        _make_packages(self._folder, self._base)
        self.cdef(headers.DECLARATIONS)
        own = set(self._parser._declarations)
        self.cdef("\n".join(file.read_text(encoding="utf-8-sig", errors="replace") for file in self._declared))
        declared = (key for key in self._parser._declarations if key not in own and key.startswith("function "))
        functions = {key.split()[1]: self._parser._declarations[key][0] for key in declared}
        self.set_source(name, self._source(functions), **self._all_options(work))
        for stale in self._folder.glob(f"{name}.*so"):
            stale.unlink()
        # distutils remembers the folders that it has made, so each extension needs new ones.
        objects = work / str(list(EXTENSIONS).index(self._folder))
        with mock.patch.dict(os.environ, self._compiler()):
            built = self.compile(tmpdir=str(objects), verbose=True)
        shutil.move(built, self._folder / (name + sysconfig.get_config_var("EXT_SUFFIX")))
        self._write_package(name)
        shutil.rmtree(work)

    def _compiler(self) -> dict[str, str]:
        """Some projects have C++ in their .c files, and are built with `CC=g++ python build.py`."""
        files = (file for pattern in ("*.sh", "[Mm]akefile", "[Rr][Ee][Aa][Dd]*") for file in self._start.glob(pattern))
        texts = (file.read_text(errors="replace") for file in files if file.is_file())
        is_cxx = any(re.search(r"\bCC=\S*\+\+\S* +python", text) for text in texts)
        return {"CC": os.environ.get("CXX", "g++")} if is_cxx else {}

    def _source(self, functions: dict[str, Any]) -> str:
        """Each function is called through one that THError can jump back to."""
        lines = ["#include <THC/THC.h>" if self._with_cuda else "#include <TH/TH.h>"]
        lines += [f'#include "{file}"' for file in self._declared]
        lines.append((_HERE / "runtime.c").read_text())
        if self._with_cuda:
            lines.append(
                "cudaStream_t THCState_getCurrentStream(THCState *unused) { return (cudaStream_t)th_stream(); }"
            )
        for name, kind in ((name, kind) for name, kind in functions.items() if not kind.ellipsis):
            names = [f"argument{index}" for index in range(len(kind.args))]
            parameters = ", ".join(each.get_c_name(called) for each, called in zip(kind.args, names)) or "void"
            result, call = kind.result.get_c_name(), f"{name}({', '.join(names)})"
            body = f"TH_GUARDED({call});" if result == "void" else f"TH_GUARDED_VALUE({result}, {call});"
            lines += [f"static {result} guarded_{name}({parameters}) {{ {body} }}", f"#define {name} guarded_{name}"]
        return "\n".join(lines)

    def _all_options(self, work: Path) -> dict[str, Any]:
        """torch once made the CUDA runtime, cuBLAS and libstdc++ visible to everything that it loaded."""
        added = {"include_dirs": [str(work / "include"), str(work / "include/TH")], "libraries": ["stdc++", "m"]}
        added["extra_link_args"] = ["-Wl,-Bsymbolic"]
        if self._with_cuda:
            added["include_dirs"] += [str(work / "include/THC"), cpp_extension._join_cuda_home("include")]
            added["library_dirs"] = [cpp_extension._join_cuda_home(name) for name in ("lib64", "lib")]
            added["extra_link_args"] += ["-Wl,--as-needed", "-lcudart", "-lcublas", "-lcusparse", "-lcurand"]
        if "-fopenmp" in self._options["extra_compile_args"]:
            added["extra_link_args"].insert(0, "-fopenmp")
        options = {**self._options, **{key: [*own, *self._options.get(key, [])] for key, own in added.items()}}
        return {**options, "extra_compile_args": [*_C_FLAGS, *self._options["extra_compile_args"]]}

    def _write_package(self, name: str) -> None:
        runtime = Path(tensors.__file__).read_text()
        binding = f"\n\nfrom .{name} import ffi, lib  # noqa: E402\n\n_wrap_function = Library(ffi, lib).wrap\n"
        (self._folder / "_th.py").write_text(_GENERATED + runtime + binding)
        (self._folder / "__init__.py").write_text(
            f"{_GENERATED}from ._th import _wrap_function, ffi as _ffi, lib as _lib\n\n"
            '__all__ = [name for name in dir(_lib) if name != "th_call"]\n'
            "globals().update({name: _wrap_function(getattr(_lib, name), _ffi) for name in __all__})\n"
        )


def create_extension(
    name: str,
    headers: str | Sequence[str],
    sources: str | Sequence[str],
    verbose: bool = True,
    with_cuda: bool = False,
    package: bool = False,
    relative_to: str = ".",
    **options: Any,
) -> Extension:
    base = Path(os.path.dirname(relative_to)).resolve()
    folder = base.joinpath(*name.split("."))
    _make_packages(folder, base)
    options["sources"] = [str(base / each) for each in _listed(sources)]
    options["extra_compile_args"] = list(options.get("extra_compile_args") or [])
    options.update({key: [str(base / each) for each in options.get(key) or []] for key in _PATHS})
    return EXTENSIONS.setdefault(
        folder, Extension(folder, base, [base / each for each in _listed(headers)], with_cuda, options)
    )


def _make_packages(folder: Path, base: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for parent in (parent for parent in (folder, *folder.parents) if base in parent.parents):
        (parent / "__init__.py").touch()


def _listed(paths: str | Sequence[str]) -> Sequence[str]:
    return [paths] if isinstance(paths, str) else paths


torch.utils.ffi = sys.modules["torch.utils.ffi"] = sys.modules[__name__]
