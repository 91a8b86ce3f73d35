"""What a merged wheel says of its builds, in `_NAME_builds/torchmatrix.json`."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field, StringConstraints

from torchmatrix.files.versioned import Record, read_record
from torchmatrix.inside.shared.build_choice import Torch, choose_build
from torchmatrix.wheels.binary import Binary
from torchmatrix.wheels.wheel import Wheel

MANIFEST = "torchmatrix.json"

Word = Annotated[str, StringConstraints(pattern=r"^\w[\w.+!-]*$")]
Line = Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")]


class MergedBuild(Record):
    label: Word
    """Also the name of its folder."""
    torch: Word
    torch_range: Line | None
    cuda: Word
    cxx11_abi: bool
    has_cpu_binary: bool
    """Whether a part of it loads under a torch without CUDA."""
    libraries: list[str]
    """Those that its RUNPATH would find, as paths from the folder that holds torch."""
    install_torch: Line
    wheel: Word
    sha256: Word
    """Of the labelled wheel that it was."""


class Merged(Record):
    version: int = 1
    name: Word
    release: Word
    install_from_source: Line
    modules: list[str]
    """The packages and modules that have a stub."""
    compiled: list[str]
    """Those of them that hold a binary."""
    builds: list[MergedBuild] = Field(min_length=1)
    """The oldest torch comes first."""

    @property
    def folder(self) -> str:
        return builds_folder(self.name)

    def build_for(self, torch: Torch) -> MergedBuild | None:
        """The one that an import takes."""
        chosen = choose_build([build.model_dump() for build in self.builds], torch)
        return MergedBuild.model_validate(chosen) if chosen else None

    def binaries_of(self, build: MergedBuild, binaries: Sequence[Binary]) -> list[Binary]:
        return [binary for binary in binaries if binary.path.startswith(f"{self.folder}/{build.label}/")]


def builds_folder(name: str) -> str:
    return f"_{name.replace('-', '_')}_builds"


def is_manifest(path: str) -> bool:
    return re.fullmatch(rf"_\w+_builds/{re.escape(MANIFEST)}", path) is not None


def read_merged(paths: Iterable[str], locate: Callable[[str], Path]) -> Merged | None:
    """None unless these are the files of a merged wheel."""
    path = next(filter(is_manifest, paths), None)
    return read_record(locate(path), Merged, "Get the wheel again.") if path else None


def merged_in(wheel: Wheel) -> Merged | None:
    return read_merged(wheel.files(), wheel.root.joinpath)
