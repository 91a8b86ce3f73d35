"""Give a setup.py the machine that it expects: a GPU, and a toolkit in /usr/local/cuda."""

from __future__ import annotations

import importlib
import os
import pathlib
import re
import shutil
import subprocess
import sys
import types
from typing import Any, Callable

from ..compiler.ledger import Ledger
from ..compiler.mend.archs import gencode_flags
from ..compiler.mend.repairs import CUDA_MOVED, relocate_cuda
from ..shared.targets import number

GPU_PRESENT = "the project asked whether there is a GPU, and was told that there is one"

_GCC = re.compile(r"(?:\S*/)?(?:x86_64-[\w-]+-)?(gcc|cc|g\+\+|c\+\+)(?:-?[0-9.]+)?(?= |$)")


def reported_gpu(targets: list[str]) -> types.SimpleNamespace:
    """The lowest planned arch, since code for it runs on all the others."""
    major, minor = divmod(min(map(number, targets)), 10)
    return types.SimpleNamespace(name=f"GPU sm_{major}{minor}", major=major, minor=minor, total_memory=16 << 30)


def capability_note(gpu: types.SimpleNamespace) -> str:
    return f"the project asked for the GPU's capability, and was told {gpu.major}.{gpu.minor}, the lowest planned"


def shim_gpu(torch: Any, targets: list[str], ledger: Ledger) -> None:
    """torch itself is told the truth, or it would go on to start the driver."""
    gpu = reported_gpu(targets)
    archs = "the project asked for torch's archs, and was told the planned ones"
    answers = {
        "is_available": (True, "gpu", GPU_PRESENT),
        "device_count": (1, "gpu", GPU_PRESENT),
        "current_device": (0, "gpu", GPU_PRESENT),
        "get_device_name": (gpu.name, "gpu", GPU_PRESENT),
        "get_arch_list": (targets, "gpu", archs),
        "get_device_capability": ((gpu.major, gpu.minor), "capability", capability_note(gpu)),
        "get_device_properties": (gpu, "capability", capability_note(gpu)),
        "is_bf16_supported": (gpu.major >= 8, "capability", capability_note(gpu)),
    }

    def answering(real: Callable[..., object], answer: object, kind: str, note: str) -> Callable[..., object]:
        def function(*arguments: object, **keywords: object) -> object:
            if sys._getframe(1).f_globals.get("__name__", "").partition(".")[0] == "torch":
                return real(*arguments, **keywords)
            ledger.adjust(kind, note)
            return answer

        return function

    for name, (answer, kind, note) in answers.items():
        if hasattr(torch.cuda, name):
            setattr(torch.cuda, name, answering(getattr(torch.cuda, name), answer, kind, note))


def keep_arch_list(cpp_extension: Any, planned: str, ledger: Ledger) -> None:
    """Some scripts empty TORCH_CUDA_ARCH_LIST, so that torch compiles for the GPUs that it finds.

    Others name an arch that this torch refuses. The wrapper gets that list all the same, and mends it like any other.
    """
    real = cpp_extension._get_cuda_arch_flags

    def arch_flags(*arguments: object, **keywords: object) -> object:
        was_emptied = os.environ.get("TORCH_CUDA_ARCH_LIST", "") in ("", "native")
        if was_emptied:
            os.environ["TORCH_CUDA_ARCH_LIST"] = planned
        try:
            flags = real(*arguments, **keywords)
        except ValueError:
            flags = gencode_flags(_numbered_targets(os.environ["TORCH_CUDA_ARCH_LIST"]))
            if not flags or os.environ["TORCH_CUDA_ARCH_LIST"] == planned:
                raise
        if was_emptied and flags:
            ledger.adjust("archs", "the project emptied TORCH_CUDA_ARCH_LIST, so the planned archs were put back")
        return flags

    cpp_extension._get_cuda_arch_flags = arch_flags


def _numbered_targets(arch_list: str) -> list[str]:
    """Empty if it holds anything but numbers."""
    targets = []
    for item in arch_list.replace(";", " ").split():
        match = re.fullmatch(r"([0-9]+)\.([0-9][af]?)(\+PTX)?", item)
        if match is None:
            return []
        targets += [f"{kind}_{match[1]}{match[2]}" for kind in (("sm", "compute") if match[3] else ("sm",))]
    return targets


def keep_compilers(ledger: Ledger) -> None:
    """A gcc that a script puts in CC or CXX is its author's: it is not there, or would go round the wrapper."""
    own = {"gcc": shutil.which("gcc") or "gcc", "g++": shutil.which("g++") or "g++"}
    real = type(os.environ).__setitem__

    def set_variable(variables: Any, name: Any, value: Any) -> None:
        match = _GCC.match(value) if name in ("CC", "CXX", "CUDAHOSTCXX") and isinstance(value, str) else None
        if match and shutil.which(match[0]) != shutil.which(match[1]):
            tool = "g++" if "+" in match[1] else "gcc"
            ledger.adjust("compiler", f"the hard-coded {name}={match[0]} became this combination's {tool}")
            value = own[tool] + value[match.end() :]
        real(variables, name, value)

    type(os.environ).__setitem__ = set_variable  # type: ignore[method-assign]


def shim_usual_toolkit(ledger: Ledger) -> Callable[[Any], None]:
    """Paths under /usr/local/cuda, when looked for, run or exported, lead to the toolkit in use, so to the wrapper.

    Returns what does the same for torch's `cpp_extension`, whose CUDA_HOME some scripts assign to.
    """
    home = os.environ["CUDA_HOME"]
    noted: list[bool] = []
    # An image has the toolkit on PATH, and a search of PATH is not a hard-coded path.
    os.environ["PATH"] = relocate_cuda(os.environ["PATH"], home)

    def moved(value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return [moved(item) for item in value]
        text = str(value) if isinstance(value, pathlib.Path) else value
        if not isinstance(text, str) or relocate_cuda(text, home) == text:
            return value
        if not noted:
            noted.append(True)
            ledger.adjust("cuda_path", CUDA_MOVED)
        return type(value)(relocate_cuda(text, home))

    def relocating(real: Callable[..., object], position: int) -> Callable[..., object]:
        def function(*arguments: object, **keywords: object) -> object:
            return real(
                *(moved(item) if index == position else item for index, item in enumerate(arguments)), **keywords
            )

        return function

    for owner, names, position in (
        (os.path, ("exists", "isdir", "isfile"), 0),
        (os, ("system", "listdir", "access"), 0),
        (pathlib.Path, ("exists", "is_dir", "is_file"), 0),
        (subprocess.Popen, ("__init__",), 1),
        (type(os.environ), ("__setitem__",), 2),
    ):
        for name in names:
            setattr(owner, name, relocating(getattr(owner, name), position))

    def in_torch(cpp_extension: Any) -> None:
        join = cpp_extension._join_cuda_home
        cpp_extension._join_cuda_home = lambda *parts: moved(join(*parts))

    return in_torch


def separate_objects(ledger: Ledger, note: str) -> None:
    """`op.cpp` and `op.cu` would both be compiled to `op.o`. Call this once setuptools has chosen its distutils."""
    compiler: Any = importlib.import_module("distutils.ccompiler").CCompiler
    real = compiler.object_filenames

    def object_filenames(self: object, sources: list[str], *arguments: object, **keywords: object) -> list[str]:
        objects: list[str] = real(self, sources, *arguments, **keywords)
        pairs = list(zip(map(str, sources), objects))
        shared = {name for source, name in pairs for other, same in pairs if name == same and source != other}
        if shared:
            ledger.adjust("same-stem", note)
        return [f"{name[:-2]}{os.path.splitext(source)[1]}.o" if name in shared else name for source, name in pairs]

    compiler.object_filenames = object_filenames
