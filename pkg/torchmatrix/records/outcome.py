"""What came of one run of the tests, wherever it ran. A bundle's results are a list of these."""

from typing import Annotated

from pydantic import AwareDatetime, Field

from torchmatrix.files.versioned import Record
from torchmatrix.matrix.lockfile import Sha256
from torchmatrix.records.build import ArchName, FileName
from torchmatrix.records.evidence import Counts, TestStatus


class Device(Record):
    name: str
    arch: ArchName


class Subject(Record):
    package: FileName
    wheel_sha256: Sha256
    tested_sha256: Sha256
    is_merged: bool = False
    """Whether a merged wheel that holds it was installed in its place."""


class Outcome(Record):
    version: int = 1
    time: AwareDatetime
    id: FileName
    engine: str
    command: str
    variant: ArchName | None
    wheels: Annotated[list[Subject], Field(min_length=1)]
    gpus: list[Device]
    driver: str | None
    status: TestStatus
    reason: str | None = None
    counts: Counts | None = None
    launches: list[dict[str, list[str]]] = Field(default_factory=list)
    """For each wheel, its binaries that launched a kernel, and the archs of the GPUs that they did so on."""
    sanitized: bool
    require_gpu: bool = False
    junit: str | None = None
    log: str = ""
