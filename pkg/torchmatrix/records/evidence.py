"""evidence.json: every test run of a wheel, and what the runs prove for each arch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from torchmatrix.cache import locked
from torchmatrix.matrix.lockfile import Sha256
from torchmatrix.records.build import ArchName, BuildRecord
from torchmatrix.stored import Record, read_records, write_record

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
    """Of the wheel that is published."""
    tested_sha256: Sha256
    """Of the wheel that was installed for the run."""
    engine: str
    status: TestStatus
    counts: Counts | None
    gpu: Gpu | None
    arch: ArchName | None
    """The arch whose code ran, if any did."""
    level: Literal["native", "ptx"] | None


def read_runs(folder: Path) -> list[Run]:
    file = folder / "evidence.json"
    return read_records(file, Run, "Restore it, or move it away and test again.") if file.exists() else []


def add_run(folder: Path, run: Run) -> None:
    with locked(folder / "evidence.json"):
        write_record(folder / "evidence.json", [*read_runs(folder), run])


def standing_runs(record: BuildRecord, runs: Sequence[Run]) -> list[Run]:
    """The runs of these very bytes. A later run replaces an earlier one in the same place, unless it tested nothing."""
    latest: dict[object, Run] = {}
    for run in runs:
        place = (run.id, run.gpu and run.gpu.arch, run.level == "ptx" and run.arch)
        if run.wheel_sha256 == record.sha256 and (run.status in ("passed", "failed") or place not in latest):
            latest[place] = run
    return list(latest.values())


def has_failed(record: BuildRecord, runs: Sequence[Run]) -> bool:
    return any(run.status == "failed" for run in standing_runs(record, runs))


def levels(record: BuildRecord, runs: Sequence[Run]) -> dict[str, Level]:
    proved = {(run.arch, run.level) for run in standing_runs(record, runs) if run.status == "passed"}
    return {
        arch: "native" if (arch, "native") in proved else "ptx" if (arch, "ptx") in proved else "compiled"
        for arch in record.sass
    }
