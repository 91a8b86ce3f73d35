"""ninja holds a compiler's output back, make hides it and `load` drops it, so the wrappers speak through the ledger."""

from __future__ import annotations

import subprocess
from typing import IO, Any

from ..compiler.ledger import Ledger

COMPILED = "torchmatrix: compiled "


def watch(process: subprocess.Popen[bytes], ledger: Ledger, stream: IO[str]) -> int:
    """Print each adjustment and each compiled file until the process ends. Returns its exit code."""
    known: dict[str, dict[str, Any]] = {}
    notes: set[str] = set()

    def news(kind: str) -> list[dict[str, Any]]:
        records = ledger.read(kind, known)
        known.update(records)
        return list(records.values())

    while True:
        try:
            return process.wait(0.3)
        except subprocess.TimeoutExpired:
            continue
        finally:
            for record in news("adjustment"):
                if record["note"] not in notes:
                    notes.add(record["note"])
                    print(f"torchmatrix: adjusted: {record['note']}", file=stream, flush=True)
            for record in news("compile"):
                if record["phase"] == "compile" and not record["failed"]:
                    line = f"{COMPILED}{record['file']} ({record['how']}, {record['seconds']:.1f} s)"
                    print(line, file=stream, flush=True)
