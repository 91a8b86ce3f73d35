"""build.json: what a wheel is, and how it was made. It is written last, so it marks a wheel as finished."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field, StringConstraints

from torchmatrix.compat.arch import Arch, GpuCode
from torchmatrix.errors import BadInput
from torchmatrix.files.atomic import file_sha256
from torchmatrix.files.tree import Tree
from torchmatrix.files.versioned import Record, read_record
from torchmatrix.matrix.combination import Combination
from torchmatrix.matrix.lockfile import Pins, Sha256

FAILED_LOG = "build.failed.log"
"""Beside build.json, if the last build failed."""

FileName = Annotated[str, StringConstraints(pattern=r"^\w[\w.+!-]*$")]
ArchName = Annotated[str, StringConstraints(pattern=r"^sm_[1-9][0-9]{1,2}[af]?$")]


class Code(Record):
    sass: list[ArchName]
    ptx: list[ArchName]

    @property
    def code(self) -> GpuCode:
        return GpuCode.of(map(Arch.parse, self.sass), map(Arch.parse, self.ptx))


class BinaryRecord(Code):
    path: str


class BaseRecord(Record):
    """The base image of a build. Every field is None for the local engine."""

    image: str | None
    image_id: str | None
    digest: str | None
    dockerfile_sha256: str | None


class SourceRecord(Record):
    project: str
    subdirectory: str
    sha256: Sha256
    """The hash of the files that went into the build, with patches applied."""
    revision: str | None
    patches: dict[str, Sha256]

    @property
    def install_command(self) -> str:
        """How a user builds these sources for their own torch."""
        project = self.project if self.project.startswith(("git+", "pypi:")) else "PROJECT"
        folder = ["--subdirectory", self.subdirectory] if self.subdirectory != "." else []
        return shlex.join(["torchmatrix", "install", "--from", project, *folder])


class Adjustment(Record):
    kind: str
    note: str
    files: list[str]


class FileTime(Record):
    file: str
    how: str
    seconds: float
    cpu_seconds: float


class BuildRecord(Code):
    version: int = 1
    id: FileName
    package: FileName
    package_version: str
    wheel: FileName
    sha256: Sha256
    cuda: str
    torch: str
    """The version that it was built against."""
    torch_range: str | None = None
    """The versions that it serves, such as `>=2.10`, if it uses only torch's stable ABI. None means only `torch`."""
    python: str
    cxx11_abi: bool
    glibc: str
    binaries: list[BinaryRecord]
    source: SourceRecord
    commit: str | None = None
    """What was checked out, if the sources are a git checkout. Files may have been changed since it was made."""
    env: dict[str, str] = Field(default_factory=dict)
    """`build.env` as the build saw it, without secrets."""
    compiled_sha256: Sha256 | None = None
    """The hash of those files of the project that a compiler was given."""
    scm_version: str | None = None
    """What setuptools-scm made of the checkout."""
    torchmatrix: str
    engine: str
    base: BaseRecord
    gcc: str
    nvcc: str
    plain: bool
    adjustments: list[Adjustment]
    warnings: list[str]
    compile_cpu_seconds: float
    stages: dict[str, float]
    """The seconds that each stage took."""
    files: list[FileTime]
    built_as: str
    """The id of the combination that compiled it. That differs from `id` when combinations share a wheel."""
    inputs: str
    """A hash of everything that the wheel depends on, as the combination that compiled it."""
    inputs_but_python: str
    unlocked: list[str]
    """The parts whose pins were not in the lock."""
    pins: dict[str, Pins]


@dataclass(frozen=True)
class Built:
    folder: Path
    record: BuildRecord

    @property
    def wheel(self) -> Path:
        return self.folder / self.record.wheel

    def is_built_for(self, combination: Combination) -> bool:
        """False for a stable-ABI wheel that this combination took over from an earlier torch or CUDA."""
        return (self.record.torch, self.record.cuda) == (combination.torch, combination.cuda)

    def compiled_other_sources(self, tree: Tree) -> bool:
        """Whether a file that was compiled has changed since. Other changes may or may not reach the wheel."""
        record = self.record
        if record.compiled_sha256 is None:
            return record.source.sha256 != tree.sha256
        return record.compiled_sha256 != tree.only(item.file for item in record.files).sha256

    @property
    def is_whole(self) -> bool:
        return self.wheel.is_file() and file_sha256(self.wheel) == self.record.sha256


def read_built(folder: Path) -> Built:
    return Built(folder, read_record(folder / "build.json", BuildRecord, "Run `torchmatrix build` again."))


def finished_builds(out: Path, ids: str, is_wanted: Callable[[BuildRecord], bool] = bool) -> list[Built]:
    """The builds under the combinations that the glob `ids` matches, if their record and wheel are undamaged."""
    found = []
    for file in sorted(out.glob(f"{ids}/*/build.json")):
        try:
            found.append(read_built(file.parent))
        except BadInput:
            continue
    return [built for built in found if is_wanted(built.record) and built.is_whole]
