"""The program in a bundle. It runs the tests of each combination that this Python and its torch are."""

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
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from ..shared import sanitizer
from ..shared.ptx_limits import why_not_ptx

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
            manifest = json.loads((work / "bundle.json").read_text())
            return _run_all(manifest, _options(bundle, manifest), work)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Stop as stop:
        print(stop, file=sys.stderr)
        return stop.code
    except OSError as error:
        print(f"error: {error}\n  Check the path, and the free disk there and in TMPDIR.", file=sys.stderr)
        return _LACKING


def _options(bundle: Path, manifest: dict[str, Any]) -> argparse.Namespace:
    ids = ", ".join(each["id"] for each in manifest["combinations"])
    parser = argparse.ArgumentParser(f"python {bundle.name}", description=f"Test the wheels of {ids} on this machine.")
    add = parser.add_argument
    add("--out", type=Path, metavar="FILE", default=Path(f"{bundle.stem}.results.json"), help="add the results to this")
    add("--require-gpu", action="store_true", default=manifest["require_gpu"], help="fail unless a kernel is launched")
    add("--sanitize", action="store_true", default=manifest["sanitize"], help="run under compute-sanitizer")
    add("--timeout", type=float, metavar="MINUTES", default=manifest["minutes"], help="the limit for one run")
    return parser.parse_args()


def _unpack(bundle: Path, work: Path) -> Path:
    try:
        with zipfile.ZipFile(bundle) as archive:
            archive.extractall(work)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise Stop(_BAD_INPUT, f"{bundle} is damaged: {error}", "Copy it again.") from error
    return work


def _run_all(manifest: dict[str, Any], options: argparse.Namespace, work: Path) -> int:
    outcomes = _earlier_outcomes(options.out)
    machine, _ = _step("probe", {}, work, None)
    if machine is None:
        raise Stop(_LACKING, "this Python stopped while it imported torch", "Repair its torch, or use another.")
    combinations = _fitting(manifest["combinations"], machine)
    job = {"command": manifest["command"], "offline": True, "watch": bool(machine["gpus"])}
    job["sanitizer"] = _checked_tools(options, machine)
    lines, code = [], 0
    for combination in combinations:
        for trial in combination["trials"]:
            name = combination["id"] + (f" as {trial['variant']}" if trial["variant"] else "")
            if trial["variant"] and (
                not machine["gpus"] or why_not_ptx(trial["variant"], combination["cuda"], machine)
            ):
                reason = why_not_ptx(trial["variant"], combination["cuda"], machine) if machine["gpus"] else "no GPU"
                lines.append(f"{name}: not run: {reason}")
                continue
            print(f"--- {name}", flush=True)
            outcome = _run_trial(combination["id"], trial, job, machine, options, work)
            outcomes.append(outcome)
            _save(outcomes, options.out)
            has_launched = all(outcome.get("launches") or [False])
            remark = outcome.get("reason") or ("" if has_launched else "no kernel of the wheel was launched")
            status = "failed" if options.require_gpu and not has_launched else outcome["status"]
            lines.append(f"{name}: {status}" + (f"; {remark}" if remark else ""))
            code = _FAILED if status == "failed" else code
    print("", *lines, f"Take {options.out} back into dist/, and name it to `torchmatrix test --import`.", sep="\n")
    return code


def _run_trial(
    name: str, trial: dict[str, Any], job: dict[str, Any], machine: dict[str, Any], options: Any, work: Path
) -> dict[str, Any]:
    answer, log = _step("runtests", {**job, "wheels": trial["files"]}, work, options.timeout and options.timeout * 60)
    if answer is None:
        raise Stop(_LACKING, "the tests could not be set up", "The lines above say why.")
    return {
        "version": 1,
        "time": datetime.now(timezone.utc).isoformat(),
        "id": name,
        "engine": "bundle",
        "command": job["command"],
        "variant": trial["variant"],
        "wheels": trial["wheels"],
        "gpus": machine["gpus"],
        "driver": machine.get("driver"),
        "sanitized": options.sanitize,
        "require_gpu": options.require_gpu,
        **answer,
        "log": log,
    }


def _fitting(combinations: list[dict[str, Any]], machine: dict[str, Any]) -> list[dict[str, Any]]:
    def described(facts: dict[str, Any]) -> str:
        if not facts.get("torch"):
            return f"Python {facts['python']} with no working torch ({facts.get('torch_error') or 'not installed'})"
        torch, abi = facts["torch"].partition("+")[0], "new" if facts["cxx11_abi"] else "old"
        return f"Python {facts['python']} with torch {torch} for CUDA {facts['cuda']} ({abi} C++ ABI)"

    fitting = [each for each in combinations if described(each) == described(machine)]
    if not fitting:
        wanted = ", or ".join(map(described, combinations))
        raise Stop(_LACKING, f"this is {described(machine)}", f"Run the bundle under {wanted}.")
    listed = (name for folder in sys.path if os.path.isdir(folder) for name in os.listdir(folder))
    stems = (name.rpartition(".")[0].partition("-")[0] for name in listed if name.endswith(("-info", ".egg")))
    installed = {re.sub(r"[_.]+", "-", stem).lower() for stem in stems}
    missing = sorted({need for each in fitting for need in each["needs"]} - installed)
    if missing:
        raise Stop(_LACKING, f"the tests need {', '.join(missing)}", f"Install that for {sys.executable}.")
    return fitting


def _checked_tools(options: argparse.Namespace, machine: dict[str, Any]) -> str | None:
    """The sanitizer, if it is wanted."""
    if (options.require_gpu or options.sanitize) and not machine["gpus"]:
        raise Stop(_LACKING, "this machine has no GPU", "Run the bundle where `nvidia-smi` works.")
    found = sanitizer.find_sanitizer() if options.sanitize else None
    if options.sanitize and not found:
        raise Stop(_LACKING, sanitizer.LACKING, sanitizer.FIX)
    return found


def _step(module: str, job: dict[str, Any], work: Path, seconds: float | None) -> tuple[dict[str, Any] | None, str]:
    """Its answer and the end of its output. It stops with all its children, even if this process is killed."""
    file, result = work / f"{module}.json", work / f"{module}.result.json"
    file.write_text(json.dumps({"work": str(work), **job}))
    with suppress(FileNotFoundError):
        result.unlink()
    log, is_late = bytearray(), False
    child = subprocess.Popen(
        [sys.executable, str(work / "inside/launch.py"), module, str(file)],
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
        return {"status": "failed", "reason": "the tests were stopped at the time limit (--timeout)"}, text
    return json.loads(result.read_text()) if result.exists() else None, text


def _earlier_outcomes(file: Path) -> list[dict[str, Any]]:
    """So that runs under several Pythons, or with and without the sanitizer, come back as one file."""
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
