"""The program in a bundle. It runs the tests of each combination that matches this Python and its torch."""

from __future__ import annotations

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import zipfile
import zlib
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from ..shared import sanitizer
from ..shared.messages import Request, ResultT, read_message, result_file, write_message
from ..shared.probing import ProbeRequest, ProbeResult
from ..shared.ptx_limits import why_not_ptx
from ..shared.testing import Bundle, BundledCombination, BundledTrial, TrialRequest, TrialResult

_FAILED, _BAD_INPUT, _LACKING, _INTERRUPTED = 1, 2, 3, 130
_KEPT_LOG = 1 << 20


class Stop(Exception):
    def __init__(self, code: int, cause: str, fix: str) -> None:
        super().__init__(f"error: {cause}\n  {fix}")
        self.code = code


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    bundle = Path(sys.argv[0])
    try:
        with tempfile.TemporaryDirectory(prefix="torchmatrix-") as folder:
            work = _unpack(bundle, Path(folder))
            manifest = read_message(str(work / "bundle.json"))
            return _run_all(manifest, _options(bundle, manifest), work)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Stop as stop:
        print(stop, file=sys.stderr)
        return stop.code
    except OSError as error:
        print(f"error: {error}\n  Check the path, and the free disk there and in TMPDIR.", file=sys.stderr)
        return _LACKING


def _options(bundle: Path, manifest: Bundle) -> argparse.Namespace:
    ids = ", ".join(each.id for each in manifest.combinations)
    parser = argparse.ArgumentParser(f"python {bundle.name}", description=f"Test the wheels of {ids} on this machine.")
    add = parser.add_argument
    add("--out", type=Path, metavar="FILE", default=Path(f"{bundle.stem}.results.json"), help="add the results to this")
    add("--require-gpu", action="store_true", default=manifest.require_gpu, help="fail unless a kernel is launched")
    add("--sanitize", action="store_true", default=manifest.sanitize, help="run under compute-sanitizer")
    add("--timeout", type=float, metavar="MINUTES", default=manifest.minutes, help="the limit for one run")
    return parser.parse_args()


def _unpack(bundle: Path, work: Path) -> Path:
    try:
        with zipfile.ZipFile(bundle) as archive:
            archive.extractall(work)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise Stop(_BAD_INPUT, f"{bundle} is damaged: {error}", "Copy it again.") from error
    return work


def _run_all(manifest: Bundle, options: argparse.Namespace, work: Path) -> int:
    outcomes = _earlier_outcomes(options.out)
    probed, _ = _step(ProbeRequest(), work, None)
    if probed is None:
        raise Stop(_LACKING, "this Python stopped while it imported torch", "Repair its torch, or use another.")
    combinations, machine = _fitting(manifest.combinations, probed), probed.machine
    program = _checked_sanitizer(options, has_gpu=bool(machine.gpus))
    lines, code = [], 0
    for combination, trial in ((each, trial) for each in combinations for trial in each.trials):
        name = combination.id + (f" as {trial.variant}" if trial.variant else "")
        obstacle = trial.variant and why_not_ptx(trial.variant, combination.cuda, machine)
        if obstacle:
            lines.append(f"{name}: not run: {obstacle}")
            continue
        print(f"--- {name}", flush=True)
        request = TrialRequest(trial.files, manifest.command, None, bool(machine.gpus), program)
        result, log = _run_trial(request, work, options.timeout)
        about = {"id": combination.id, "command": manifest.command, "log": log}
        outcomes.append({**_outcome(trial, probed, options), **about, **asdict(result)})
        _save(outcomes, options.out)
        has_launched = all(result.launches or [False])
        remark = result.reason or ("" if has_launched else "no kernel of the wheel was launched")
        status = "failed" if options.require_gpu and not has_launched else result.status
        lines.append(f"{name}: {status}" + (f"; {remark}" if remark else ""))
        code = _FAILED if status == "failed" else code
    print("", *lines, f"Take {options.out} back into dist/, and name it to `torchmatrix test --import`.", sep="\n")
    return code


def _run_trial(request: TrialRequest, work: Path, minutes: float | None) -> tuple[TrialResult, str]:
    try:
        result, log = _step(request, work, minutes and minutes * 60)
    except subprocess.TimeoutExpired as late:
        return TrialResult("failed", "the tests were stopped at the time limit (--timeout)"), late.output
    if result is None:
        raise Stop(_LACKING, "the tests could not be set up", "The lines above say why.")
    return result, log


def _outcome(trial: BundledTrial, probed: ProbeResult, options: argparse.Namespace) -> dict[str, object]:
    """The fields of the host's `Outcome` that say where and how the tests ran."""
    return {
        "version": 1,
        "time": datetime.now(timezone.utc).isoformat(),
        "engine": "bundle",
        "variant": trial.variant,
        "wheels": trial.wheels,
        "gpus": list(map(asdict, probed.machine.gpus)),
        "driver": probed.machine.driver,
        "sanitized": options.sanitize,
        "require_gpu": options.require_gpu,
    }


def _fitting(combinations: list[BundledCombination], probed: ProbeResult) -> list[BundledCombination]:
    def described(python: str, torch: str, cuda: str | None, cxx11_abi: bool | None) -> str:
        return f"Python {python} with torch {torch} for CUDA {cuda} ({'new' if cxx11_abi else 'old'} C++ ABI)"

    python, torch = probed.python.python, probed.torch
    if torch.version:
        here = described(python, torch.version.partition("+")[0], torch.cuda, torch.cxx11_abi)
    else:
        here = f"Python {python} with no working torch ({torch.error or 'not installed'})"
    wanted = [described(each.python, each.torch, each.cuda, each.cxx11_abi) for each in combinations]
    fitting = [each for each, description in zip(combinations, wanted) if description == here]
    if not fitting:
        raise Stop(_LACKING, f"this is {here}", f"Run the bundle under {', or '.join(wanted)}.")
    listed = (name for folder in sys.path if os.path.isdir(folder) for name in os.listdir(folder))
    stems = (name.rpartition(".")[0].partition("-")[0] for name in listed if name.endswith(("-info", ".egg")))
    installed = {re.sub(r"[_.]+", "-", stem).lower() for stem in stems}
    missing = sorted({need for each in fitting for need in each.needs} - installed)
    if missing:
        raise Stop(_LACKING, f"the tests need {', '.join(missing)}", f"Install that for {sys.executable}.")
    return fitting


def _checked_sanitizer(options: argparse.Namespace, *, has_gpu: bool) -> str | None:
    """Check that the machine has what the options need, and return the sanitizer's path if it was asked for."""
    if (options.require_gpu or options.sanitize) and not has_gpu:
        raise Stop(_LACKING, "this machine has no GPU", "Run the bundle where `nvidia-smi` works.")
    found = sanitizer.find_sanitizer() if options.sanitize else None
    if options.sanitize and not found:
        raise Stop(_LACKING, sanitizer.LACKING, sanitizer.FIX)
    return found


def _step(request: Request[ResultT], work: Path, seconds: float | None) -> tuple[ResultT | None, str]:
    """Run a step, and return its result and the end of its output. It stops even if this process is killed."""
    file = str(work / f"{request.module}.json")
    write_message(file, request)
    with suppress(FileNotFoundError):
        os.remove(result_file(file))
    log, is_late = bytearray(), False
    child = subprocess.Popen(
        [sys.executable, str(work / "inside/launch.py"), request.module, file],
        env={**os.environ, "TORCHMATRIX_LIFELINE": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )

    def relay() -> None:
        for line in child.stdout or ():
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()
            log.extend(line)
            del log[:-_KEPT_LOG]

    reader = threading.Thread(target=relay, daemon=True)
    reader.start()
    try:
        child.wait(seconds)
    except subprocess.TimeoutExpired:
        is_late = True
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
        reader.join(5)
    text = log.decode(errors="replace")
    if is_late:
        raise subprocess.TimeoutExpired(request.module, seconds or 0, text)
    return read_message(result_file(file)) if os.path.exists(result_file(file)) else None, text


def _earlier_outcomes(file: Path) -> list[dict[str, Any]]:
    """The outcomes already in the results file, so that several runs of a bundle come back as one file."""
    if not os.access(file.parent, os.W_OK):
        raise Stop(_BAD_INPUT, f"cannot write to {file.parent}", "Name another file with --out.")
    with suppress(ValueError):
        outcomes = json.loads(file.read_bytes()) if file.exists() else []
        if isinstance(outcomes, list) and all(isinstance(each, dict) and "wheels" in each for each in outcomes):
            return outcomes
    raise Stop(_BAD_INPUT, f"{file} exists, and does not hold results", "Name another file with --out.")


def _save(outcomes: list[dict[str, Any]], file: Path) -> None:
    partial = file.with_name(f".{file.name}.{os.getpid()}.partial")
    partial.write_text(json.dumps(outcomes, indent=2) + "\n")
    partial.replace(file)
