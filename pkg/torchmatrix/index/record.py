"""The unchanging records of an index, which tell of wheels, yanks and later evidence, and the manifest that lists them.

All come back from other people's servers, so whatever ends up in a path, a page or a command has a strict form.
"""

from functools import cache, cached_property
from typing import Annotated
from urllib.parse import quote

from packaging.specifiers import SpecifierSet
from packaging.tags import Tag
from packaging.utils import BuildTag, parse_wheel_filename
from packaging.version import Version
from pydantic import AfterValidator, Field, StringConstraints, model_validator

from torchmatrix.compat.torch_versions import TorchVersions
from torchmatrix.compat.versions import cuda_tag
from torchmatrix.files.atomic import fingerprint
from torchmatrix.files.versioned import Record
from torchmatrix.matrix.lockfile import Sha256
from torchmatrix.records.build import ArchName, Code
from torchmatrix.records.evidence import Level, TestStatus

MANIFEST = "manifest.json"
RECORDS = "records/"
YANKS = "yanks/"
EVIDENCE = "evidence/"
WEB_PAGE = r"^https?://[A-Za-z0-9.:-]+(/[!-~]*)?$"
_WEAKEST_FIRST = ("compiled", "ptx", "native")


@cache
def _specifiers(text: str) -> str:
    return str(SpecifierSet(text))


def _version(text: str) -> str:
    return str(Version(text))


@cache
def _parts(wheel: str) -> tuple[str, Version, BuildTag, frozenset[Tag]]:
    return parse_wheel_filename(wheel)


def record_key(wheel: str) -> str:
    return f"{RECORDS}{wheel}.json"


def pair_folder(cuda: str, torch: str) -> str:
    """The folder of a CUDA and torch pair's index."""
    return f"{cuda_tag(cuda)}/torch{torch}"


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
    """The version that it was built against."""
    torch_range: Annotated[Line, AfterValidator(_specifiers)] | None = None
    """The versions that it serves, if it uses only torch's stable ABI."""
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
    summary: Line = ""
    homepage: Annotated[str, StringConstraints(pattern=WEB_PAGE)] | None = None

    @model_validator(mode="after")
    def _is_what_its_name_says(self) -> "Published":
        name, version, _, _ = _parts(self.wheel)
        if (name, version) != (self.package, Version(self.package_version)):
            raise ValueError(f"{self.wheel} is not {self.package} {self.package_version}")
        Version(self.torch)
        return self

    @property
    def tags(self) -> frozenset[Tag]:
        return _parts(self.wheel)[3]

    @property
    def serves(self) -> TorchVersions:
        return TorchVersions(SpecifierSet(self.torch_range)) if self.torch_range else TorchVersions.exactly(self.torch)

    @property
    def rank(self) -> tuple[Version, int, str]:
        """A sort key that orders wheels as installers do: by version, and then by build tag."""
        _, version, build, _ = _parts(self.wheel)
        return version, build[0] if build else -1, self.wheel

    @property
    def pair(self) -> str:
        return pair_folder(self.cuda, self.torch)

    @property
    def key(self) -> str:
        """The key of the wheel file in the store, when the index holds the file itself."""
        return f"{self.pair}/{self.package}/{self.wheel}"

    @property
    def record_key(self) -> str:
        return record_key(self.wheel)

    @property
    def is_elsewhere(self) -> bool:
        return "://" in self.url

    def at(self, url: str | None) -> "Published":
        """A copy of this record whose file is at `url`, or in the index itself if that is None."""
        return Published.model_validate({**self.model_dump(), "url": url or quote(self.key)})


class Yank(Record):
    """A version is yanked, or no longer is. Of those for one version, the one with the highest number stands."""

    version: int = 1
    package: Name
    package_version: Annotated[Word, AfterValidator(_version)]
    """Without a label, it stands for every build of that version."""
    number: int = Field(ge=1)
    yanked: bool
    reason: Line

    @property
    def record_key(self) -> str:
        return f"{YANKS}{self.package}-{self.package_version}-{self.number}.json"


class LaterEvidence(Record):
    """Test runs of a wheel that was already published."""

    version: int = 1
    wheel: Word
    sha256: Sha256
    evidence: dict[ArchName, Level]
    runs: list[TestRun]

    @property
    def record_key(self) -> str:
        runs = [(run.time, run.id, run.gpu, run.arch, run.level) for run in self.runs]
        return f"{EVIDENCE}{self.wheel}-{fingerprint([self.sha256, runs])[:16]}.json"


class Manifest(Record):
    version: int = 1
    wheels: list[Published]
    yanks: list[Yank] = Field(default_factory=list)
    evidence: list[LaterEvidence] = Field(default_factory=list)

    def last_yank(self, package: str, version: Version) -> Yank | None:
        """The last word on exactly this version, which may be that it is no longer yanked."""
        return self._last_yanks.get((package, version))

    def yank_of(self, wheel: Published) -> Yank | None:
        """The yank that stands against the wheel, by its label or by its whole version."""
        if not self.yanks:
            return None
        yanks = (self.last_yank(wheel.package, each) for each in (Version(wheel.rank[0].public), wheel.rank[0]))
        return next((yank for yank in yanks if yank and yank.yanked), None)

    def with_evidence(self, wheel: Published) -> Published:
        """The wheel's record, with all that has been proved of it since."""
        for later in self._evidence_by_hash.get(wheel.sha256, ()):
            levels = {
                arch: max(
                    wheel.evidence.get(arch, "compiled"), later.evidence.get(arch, "compiled"), key=_WEAKEST_FIRST.index
                )
                for arch in wheel.sass
            }
            wheel = wheel.model_copy(update={"evidence": levels, "runs": [*wheel.runs, *later.runs]})
        return wheel

    @cached_property
    def _last_yanks(self) -> dict[tuple[str, Version], Yank]:
        in_order = sorted(self.yanks, key=lambda yank: yank.number)
        return {(yank.package, Version(yank.package_version)): yank for yank in in_order}

    @cached_property
    def _evidence_by_hash(self) -> dict[str, list[LaterEvidence]]:
        found: dict[str, list[LaterEvidence]] = {}
        for later in self.evidence:
            found.setdefault(later.sha256, []).append(later)
        return found
