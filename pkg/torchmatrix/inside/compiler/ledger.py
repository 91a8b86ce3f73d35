"""What the wrappers of one build tell each other and the build: one small file for each thing done."""

from __future__ import annotations

import json
import os
import time
from typing import Any


class Ledger:
    def __init__(self, folder: str) -> None:
        self._folder = os.path.join(folder, "ledger")
        os.makedirs(self._folder, exist_ok=True)

    def add(self, kind: str, record: dict[str, Any]) -> None:
        name = os.path.join(self._folder, f"{time.time_ns()}-{os.getpid()}.{kind}")
        with open(name + ".partial", "w", encoding="utf-8") as file:
            json.dump(record, file)
        os.rename(name + ".partial", name)

    def read(self, kind: str, known: dict[str, dict[str, Any]] | None = None) -> dict[str, dict[str, Any]]:
        """The records by name, oldest first, but for those already `known`."""
        records = {}
        for name in sorted(os.listdir(self._folder)):
            if name.endswith("." + kind) and name not in (known or {}):
                with open(os.path.join(self._folder, name), encoding="utf-8") as file:
                    records[name] = json.load(file)
        return records

    def adjust(self, kind: str, note: str, file: str = "") -> None:
        self.add("adjustment", {"kind": kind, "note": note, "file": file})

    def archs_differ_by_file(self) -> bool:
        """Whether archs were replaced although the project gives different files different ones."""
        requests = self.read("archs").values()
        return any(item["overruled"] for item in requests) and len({tuple(item["asked"]) for item in requests}) > 1
