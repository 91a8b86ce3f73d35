"""From the outcome of a run to each wheel's evidence and result."""

import io
from collections.abc import Sequence
from contextlib import suppress
from datetime import timezone

from torchmatrix.compat.arch import Arch
from torchmatrix.compat.running import Serving, serving_code
from torchmatrix.errors import CheckFailed, TorchmatrixError
from torchmatrix.files.atomic import write_whole
from torchmatrix.pipeline.progress import Reporter, Task
from torchmatrix.pipeline.results import TestResult
from torchmatrix.records.build import BuildRecord, Built
from torchmatrix.records.evidence import Gpu, Run, add_run
from torchmatrix.records.outcome import Outcome

FAILED_LOG = "test.failed.log"

_NO_LAUNCH = "no test launched a kernel of {}, so the run proves nothing about its GPU code"
_NO_LAUNCH_FIX = "Look in the log for skipped tests, and check that one calls the extension on CUDA tensors."


def record_outcome(
    outcome: Outcome, wheels: Sequence[Built], reporter: Reporter, *, is_partial: bool = False
) -> list[TestResult]:
    """A partial run, or one of a merged wheel, leaves logs under names of its own, and no evidence."""
    failure = _failure(outcome) if outcome.status == "failed" else None
    is_merged = outcome.wheels[0].is_merged
    parts = (outcome.variant, is_merged and "merged", outcome.sanitized and "sanitized", is_partial and "partial")
    suffix = "".join(f".{part}" for part in parts if part)
    results = []
    for index, built in enumerate(wheels):
        record = built.record
        # This wheel has no variant in the run. It was only installed beside another package's variant.
        if outcome.variant and outcome.wheels[index].tested_sha256 == record.sha256:
            continue
        run, log, error = run_of(outcome, index, record), built.folder / f"test{suffix}.log", failure
        if not (is_partial or is_merged):
            add_run(built.folder, run)
        write_whole(log, outcome.log.encode(errors="replace"))
        if outcome.junit:
            write_whole(built.folder / f"junit{suffix}.xml", outcome.junit.encode(errors="replace"))
        else:
            (built.folder / f"junit{suffix}.xml").unlink(missing_ok=True)
        if not error and run.status == "failed":
            fix = "Set `test.command` in the matrix." if outcome.status == "absent" else _NO_LAUNCH_FIX
            error = CheckFailed(_NO_LAUNCH.format(record.package), fix)
        elif not error and not run.level and run.gpu and run.status != "absent":
            reporter.warn(f"{record.id}: {_NO_LAUNCH.format(record.package)}")
        results.append(TestResult(record.id, record.package, run.status, run, log, error, outcome.variant))
    return results


def run_of(outcome: Outcome, index: int, record: BuildRecord) -> Run:
    launches = outcome.launches[index] if index < len(outcome.launches) else {}
    used = [gpu for gpu in outcome.gpus if any(gpu.arch in archs for archs in launches.values())]
    device = next(iter(used or outcome.gpus), None)
    launched = sorted(path for path, archs in launches.items() if device and device.arch in archs)
    taken: Serving | None = None
    codes = []
    if device and outcome.variant:
        taken = Serving(Arch.parse(outcome.variant), "ptx")
    elif device:
        taken = serving_code(record.code, Arch.parse(device.arch))
        held = {binary.path: binary.code for binary in record.binaries if binary.code}
        codes = [serving_code(held.get(path, record.code), Arch.parse(device.arch)) for path in launched]
    has_run = taken and launched and (outcome.variant or taken in codes)
    return Run(
        time=outcome.time.astimezone(timezone.utc).isoformat(timespec="seconds"),
        id=record.id,
        wheel_sha256=record.sha256,
        tested_sha256=outcome.wheels[index].tested_sha256,
        source_sha256=record.source.sha256,
        command=outcome.command,
        engine=outcome.engine,
        status="failed" if outcome.require_gpu and not has_run else outcome.status,
        counts=outcome.counts,
        gpu=Gpu(name=device.name, arch=device.arch, driver=outcome.driver) if device else None,
        arch=str(taken.arch) if taken else None,
        level=taken.level if taken and has_run else None,
        launched=tuple(launched),
        sanitized=outcome.sanitized,
    )


def _failure(outcome: Outcome) -> CheckFailed:
    from torchmatrix.diagnose.explain import explain

    found = explain(io.BytesIO(outcome.log.encode(errors="replace")))
    what = outcome.reason or "the tests failed"
    return CheckFailed(f"{what}: {found.evidence}" if found.evidence else what, found.fix if found.cause else "")


def unfinished(built: Built, error: TorchmatrixError, task: Task) -> TestResult:
    """The result for a wheel whose tests could not be run. It adds no evidence for or against the wheel."""
    log = None
    with suppress(OSError):
        log = task.keep_log(built.folder / FAILED_LOG)
    return TestResult(built.record.id, built.record.package, "failed", log=log, error=error)
