"""The one unchanging record of each published wheel, and the manifest that lists them all.

Both come back from other people's servers, so whatever ends up in a path, a page or a command has a strict form.
"""

from typing import Annotated
from urllib.parse import quote

from packaging.specifiers import SpecifierSet
from packaging.tags import Tag
from packaging.utils import parse_wheel_filename
from packaging.version import Version
from pydantic import AfterValidator, Field, StringConstraints, model_validator

from torchmatrix.compat.torch_versions import TorchVersions
from torchmatrix.compat.versions import cuda_tag
from torchmatrix.files.versioned import Record
from torchmatrix.matrix.lockfile import Sha256
from torchmatrix.records.build import ArchName, Code
from torchmatrix.records.evidence import Level, TestStatus

MANIFEST = "manifest.json"
RECORDS = "records/"


def _specifiers(text: str) -> str:
    return str(SpecifierSet(text))


Name = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9-]*$")]
Dotted = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,4}(\.[0-9]{1,4}){0,3}$")]
Word = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.+!-]*$", max_length=240)]
Line = Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")]
Link = Annotated[str, StringConstraints(pattern=r"^(https?://[\[\]A-Za-z0-9.:_-]+/)?[A-Za-z0-9][A-Za-z0-9_.~%@/-]*$")]


class TestRun(Record):
    time: Line
    id: Word
    status: TestStatus
    gpu: Line | None
    arch: ArchName | None
    level: Level | None


class Origin(Record):
    project: Line | None
    """The project as `install --from` takes it. It is None for a folder or an sdist on the publisher's machine."""
    subdirectory: Line


class Published(Code):
    version: int = 1
    package: Name
    package_version: Word
    wheel: Word
    url: Link
    """The wheel's address, either absolute or relative to the top of the index."""
    sha256: Sha256
    size: int = Field(ge=0)
    metadata_sha256: Sha256
    requires_python: Annotated[Line, AfterValidator(_specifiers)]
    cuda: Dotted
    torch: Word
    pythons: list[Dotted]
    """The Python versions that it was built for. Its tags may allow more."""
    cxx11_abi: bool
    glibc: Dotted
    driver: Dotted | None
    """The oldest NVIDIA driver that runs its machine code."""
    driver_for_ptx: Dotted | None
    evidence: dict[ArchName, Level]
    runs: list[TestRun]
    source: Origin

    @model_validator(mode="after")
    def _is_what_its_name_says(self) -> "Published":
        name, version, _, _ = parse_wheel_filename(self.wheel)
        if (name, version) != (self.package, Version(self.package_version)):
            raise ValueError(f"{self.wheel} is not {self.package} {self.package_version}")
        Version(self.torch)
        return self

    @property
    def tags(self) -> frozenset[Tag]:
        return parse_wheel_filename(self.wheel)[3]

    @property
    def serves(self) -> TorchVersions:
        return TorchVersions.exactly(self.torch)

    @property
    def rank(self) -> tuple[Version, int, str]:
        """A sort key that orders wheels as installers do: by version, and then by build tag."""
        _, version, build, _ = parse_wheel_filename(self.wheel)
        return version, build[0] if build else -1, self.wheel

    @property
    def pair(self) -> str:
        """The folder of its CUDA and torch pair's index."""
        return f"{cuda_tag(self.cuda)}/torch{self.torch}"

    @property
    def key(self) -> str:
        """The key of the wheel file in the store, when the index holds the file itself."""
        return f"{self.pair}/{self.package}/{self.wheel}"

    @property
    def record_key(self) -> str:
        return f"{RECORDS}{self.wheel}.json"

    @property
    def is_elsewhere(self) -> bool:
        return "://" in self.url

    def at(self, url: str | None) -> "Published":
        """A copy of this record whose file is at `url`, or in the index itself if that is None."""
        return Published.model_validate({**self.model_dump(), "url": url or quote(self.key)})


class Manifest(Record):
    version: int = 1
    wheels: list[Published]
