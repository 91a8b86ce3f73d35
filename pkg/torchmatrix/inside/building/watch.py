"""Report the wrappers' work as it happens. ninja, make and `load` hold their output back, so the ledger is read."""

from __future__ import annotations

import subprocess
from typing import IO

from ..compiler.ledger import Ledger
from ..shared.building import COMPILED, FIRST_ERROR, CompilerCall, FirstError, Mending


def watch(process: subprocess.Popen[bytes], ledger: Ledger, stream: IO[str]) -> int:
    """Print each adjustment, compiled file and first error until the process ends. Returns its exit code."""
    known: set[str] = set()
    notes: set[str] = set()
    while True:
        try:
            return process.wait(0.3)
        except subprocess.TimeoutExpired:
            continue
        finally:
            mendings, calls = ledger.read_new(Mending, known), ledger.read_new(CompilerCall, known)
            errors = ledger.read_new(FirstError, known)
            known.update(mendings, calls, errors)
            for error in errors.values():
                print(FIRST_ERROR + error.line, file=stream, flush=True)
            for mending in mendings.values():
                if mending.note not in notes:
                    notes.add(mending.note)
                    print(f"torchmatrix: adjusted: {mending.note}", file=stream, flush=True)
            for call in calls.values():
                if call.phase == "compile" and not call.failed:
                    print(f"{COMPILED}{call.file} ({call.how}, {call.seconds:.1f} s)", file=stream, flush=True)
