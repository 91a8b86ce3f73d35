"""Load a wheel's binaries after torch, unless the same bytes have already loaded in the same environment."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from torchmatrix.engines.steps import Steps, inside_tree
from torchmatrix.files.atomic import fingerprint, write_whole
from torchmatrix.host.process import Log
from torchmatrix.pipeline.building.compiler_cache import kept_folder
from torchmatrix.pipeline.environments import Prepared
from torchmatrix.wheels.binary import Binary
from torchmatrix.wheels.linkage import linkage_problems, linkage_question, unloaded


@dataclass(frozen=True)
class Loader:
    prepared: Prepared
    steps: Steps
    uses_cache: bool

    def load(self, wheel: Path, binaries: Sequence[Binary], hashes: Sequence[str], log: Log) -> dict[str, Any]:
        """The answer of `inside.linkage`."""
        question = linkage_question(binaries)
        kept = self._place([question, hashes])
        with suppress(OSError, ValueError):
            if kept:
                known = dict(json.loads(kept.read_text()))
                kept.touch()
                log("audit: these binaries have loaded in this environment before")
                return known
        self.steps.workspace.copy_in(wheel, wheel.name)
        answer = self.steps.call("linkage", {"binaries": question, "wheel": wheel.name}, log)
        if kept and not linkage_problems(answer) and not unloaded(answer):
            with suppress(OSError):
                write_whole(kept, json.dumps(answer).encode())
        return answer

    def _place(self, binaries: object) -> Path | None:
        """None around a user's own interpreter, whose torch can change unseen."""
        environment, pins = self.prepared.environment, self.prepared.pins
        if not self.uses_cache or not (environment.base.image_id or "torch" in pins):
            return None
        where = [inside_tree().sha256, asdict(environment.layout), asdict(environment.base), pins]
        return kept_folder("loaded") / fingerprint([where, binaries])
