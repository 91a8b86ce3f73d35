"""Which headers may be pruned. All other text is the project's own, and stays as it is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Collection, Sequence

PYTHON_HEADERS = ("Python.h", "patchlevel.h")
"""Python's include folder is known by having both of these. A project's own may have the first, but hardly both."""

_TORCH_FOLDERS = ("ATen", "c10", "caffe2", "pybind11", "TH", "THC", "torch")


@dataclass(frozen=True)
class Libraries:
    """The path prefixes of the headers that may be pruned. Each is a folder with its final slash, or a whole path."""

    torch: tuple[str, ...]
    python: tuple[str, ...]
    toolchain: tuple[str, ...]

    @property
    def starts(self) -> tuple[str, ...]:
        return (*self.torch, *self.python, *self.toolchain)

    @property
    def bindings(self) -> tuple[str, ...]:
        return (*self.python, *(folder for folder in self.torch if folder.endswith("/pybind11/")))


def libraries_in(files: Collection[str], toolchain: Sequence[str]) -> Libraries:
    """Find the libraries among a source's headers.

    torch is listed folder by folder, because conda keeps its headers in one folder with those of other packages.
    """

    def folders_of(header: str) -> set[str]:
        return {file[: -len(header)] for file in files if file.endswith("/" + header)}

    torch = (f"{root}{part}/" for root in sorted(folders_of("c10/macros/Macros.h")) for part in _TORCH_FOLDERS)
    # Only Python's own folders count, because other packages install their headers into folders beside them.
    roots = set.intersection(*map(folders_of, PYTHON_HEADERS))
    folders = {root + part for root in roots for part in ("", "cpython/", "internal/")}
    python = sorted(file for file in files if file[: file.rfind("/") + 1] in folders)
    return Libraries(tuple(torch), tuple(python), tuple(toolchain))
