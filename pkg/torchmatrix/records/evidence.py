"""evidence.json: every test run of a wheel, and what the runs prove for each arch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from torchmatrix.files.versioned import Record, read_records, write_record
from torchmatrix.host.cache import locked
from torchmatrix.matrix.lockfile import Sha256
from torchmatrix.records.build import ArchName, BuildRecord

TestStatus = Literal["passed", "failed", "skipped", "absent"]
Level = Literal["native", "ptx", "compiled"]


class Gpu(Record):
    name: str
    arch: ArchName
    driver: str | None


class Counts(Record):
    passed: int
    failed: int
    skipped: int


class Run(Record):
    version: int = 1
    time: str
    id: str
    wheel_sha256: Sha256
    """The hash of the wheel that is published."""
    tested_sha256: Sha256
    """The hash of the wheel that was installed for the run: the published one, or a variant with one arch's PTX."""
    source_sha256: Sha256 | None = None
    """The hash of the sources from which both wheels were built."""
    command: str | None = None
    engine: str
    status: TestStatus
    counts: Counts | None
    gpu: Gpu | None
    arch: ArchName | None
    """The arch whose code this GPU takes from the tested wheel."""
    level: Literal["native", "ptx"] | None
    """How that code ran. None unless the wheel launched a kernel."""
    launched: tuple[str, ...] = ()
    """The wheel's binaries that launched a kernel."""
    sanitized: bool = False

    @property
    def is_of_variant(self) -> bool:
        return self.tested_sha256 != self.wheel_sha256


def read_runs(folder: Path) -> list[Run]:
    file = folder / "evidence.json"
    return read_records(file, Run, "Restore it, or move it away and test again.") if file.exists() else []


def add_run(folder: Path, run: Run) -> None:
    """Add a run to evidence.json, unless it is there already."""
    with locked(folder / "evidence.json"):
        runs = read_runs(folder)
        if run not in runs:
            write_record(folder / "evidence.json", [*runs, run])


def standing_runs(record: BuildRecord, runs: Sequence[Run]) -> list[Run]:
    """The runs that count for this wheel. A later run replaces an earlier one of its kind, unless it tested less."""
    latest: dict[object, Run] = {}
    for run in sorted((run for run in runs if run.wheel_sha256 == record.sha256), key=lambda run: run.time):
        kind = (run.id, run.gpu and run.gpu.arch, run.arch, run.sanitized)
        if kind not in latest or _replaces(run, latest[kind]):
            latest[kind] = run
        # A pass on a GPU lifts a failure without one, because many projects' tests fail there instead of skipping.
        without_gpu = (run.id, None, None, False)
        is_proof = run.status == "passed" and run.level == "native"
        if is_proof and without_gpu in latest and latest[without_gpu].status == "failed":
            del latest[without_gpu]
    return list(latest.values())


def _replaces(later: Run, earlier: Run) -> bool:
    return later.status == "failed" or (later.status == "passed" and bool(later.level or not earlier.level))


def has_failed(record: BuildRecord, runs: Sequence[Run]) -> bool:
    return any(run.status == "failed" for run in standing_runs(record, runs))


def levels(record: BuildRecord, runs: Sequence[Run]) -> dict[str, Level]:
    standing = standing_runs(record, runs)
    refuted = {run.arch for run in standing if run.status == "failed"}
    proved = {(run.arch, run.level) for run in standing if run.status == "passed" and run.arch not in refuted}
    return {
        arch: "native" if (arch, "native") in proved else "ptx" if (arch, "ptx") in proved else "compiled"
        for arch in record.sass
    }
