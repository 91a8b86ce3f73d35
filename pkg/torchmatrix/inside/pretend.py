"""Give a setup.py the machine that it expects: a GPU, and a toolkit in /usr/local/cuda."""

from __future__ import annotations

import os
import subprocess
import sys
import types
from typing import Any, Callable

from .wrapper.ledger import Ledger
from .wrapper.mend import relocate_cuda


def pretend_gpu(torch: Any, target: str, ledger: Ledger) -> None:
    """The GPU is the lowest planned arch, since code for it runs on all the others. torch itself is told the truth."""
    number = int(target.partition("_")[2].rstrip("af"))
    major, minor = divmod(number, 10)
    capability = f"the project asked for the GPU's capability, and was told {major}.{minor}, the lowest planned"
    present = "the project asked whether there is a GPU, and was told that there is one"
    properties = types.SimpleNamespace(name=f"GPU {target}", major=major, minor=minor, total_memory=16 << 30)
    answers = {
        "is_available": (True, "gpu", present),
        "device_count": (1, "gpu", present),
        "current_device": (0, "gpu", present),
        "get_device_name": (properties.name, "gpu", present),
        "get_device_capability": ((major, minor), "capability", capability),
        "get_device_properties": (properties, "capability", capability),
    }

    def answering(real: Callable[..., object], answer: object, kind: str, note: str) -> Callable[..., object]:
        def function(*arguments: object, **keywords: object) -> object:
            if sys._getframe(1).f_globals.get("__name__", "").partition(".")[0] == "torch":
                return real(*arguments, **keywords)
            ledger.adjust(kind, note)
            return answer

        return function

    for name, (answer, kind, note) in answers.items():
        setattr(torch.cuda, name, answering(getattr(torch.cuda, name), answer, kind, note))


def pretend_usual_toolkit(cpp_extension: Any, ledger: Ledger) -> None:
    """Paths under /usr/local/cuda, when looked for or run, lead to the toolkit in use and so to the wrapper."""
    home = os.environ["CUDA_HOME"]
    noted: list[bool] = []

    def moved(value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return [moved(item) for item in value]
        text = os.fspath(value) if isinstance(value, os.PathLike) else value
        if not isinstance(text, str) or relocate_cuda(text, home) == text:
            return value
        if not noted:
            noted.append(True)
            ledger.adjust("cuda_path", "a hard-coded /usr/local/cuda became this combination's toolkit")
        return relocate_cuda(text, home)

    def relocating(real: Callable[..., object], position: int = 0) -> Callable[..., object]:
        def function(*arguments: object, **keywords: object) -> object:
            return real(
                *(moved(item) if index == position else item for index, item in enumerate(arguments)), **keywords
            )

        return function

    for owner, names in ((os.path, ("exists", "isdir", "isfile")), (os, ("system", "listdir"))):
        for name in names:
            setattr(owner, name, relocating(getattr(owner, name)))
    setattr(subprocess.Popen, "__init__", relocating(subprocess.Popen.__init__, 1))  # noqa: B010
    join = cpp_extension._join_cuda_home
    cpp_extension._join_cuda_home = lambda *parts: moved(join(*parts))
