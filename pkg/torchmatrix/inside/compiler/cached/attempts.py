"""Try to compile from aggressively (boldly) pruned text, then from cautiously pruned text, and last the stock way."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Callable, Iterable

from ...shared.building import FirstError
from ...shared.cache_entries import MESSAGES, Entry
from ..ledger import Ledger
from ..mend.warps import LACKS_INTRINSIC
from ..outcome import Outcome, StepFailed
from ..prune.libraries import libraries_in
from ..prune.preprocessed import Unreadable, as_written, included_files
from ..prune.pruner import Pruned
from ..settings import Settings
from ..slots import Slots
from .dryrun import OBJECT, NoPlan, Plan
from .passes import preprocess
from .prunings import Prunings
from .request import Request
from .steps import Steps
from .store import Store, key_of

_ERROR = re.compile(r"^\S.*?[:(][0-9]+(?::[0-9]+|\))?: (?:fatal )?error\b.*", re.MULTILINE)


class Attempts:
    def __init__(self, request: Request, settings: Settings, plan: Plan, store: Store, tools: str) -> None:
        self._request, self._settings, self._plan, self._store, self._tools = request, settings, plan, store, tools
        self._slots = Slots(settings.folder, settings.jobs)
        self.failures: dict[str, Entry] = {}
        """A cache entry for each attempt that failed. Once stored, they keep those attempts from being made again."""

    def run(self, stock: Callable[[], Outcome], is_mendable: Callable[[bytes], bool]) -> tuple[Outcome, str, set[str]]:
        """Compile, and return the outcome, the key of the object file's cache entry, and the files that were read."""
        texts, said = preprocess(self._plan, self._slots, self._settings.toolchain_folders)
        if any(".incbin" in text or "#pragma GCC pch_preprocess" in text for text in texts):
            raise NoPlan("the assembler or the compiler reads further files")
        files = included_files(*texts)
        libraries = libraries_in([*map(as_written, files)], [*map(as_written, self._settings.toolchain_folders)])
        prunings = Prunings(libraries, self._settings, self._store, self._tools)
        attempts = prunings.attempts(texts, is_late=self._plan.is_finished_by_link)
        made = self._by_steps(attempts, said, is_mendable, is_pruned=bool(libraries.torch))
        outcome, key = made or self._whole(list(map(prunings.public, texts)), stock)
        return outcome, key, files

    def _by_steps(
        self, attempts: Iterable[list[Pruned]], said: bytes, is_mendable: Callable[[bytes], bool], *, is_pruned: bool
    ) -> tuple[Outcome, str] | None:
        """Compile step by step from pruned text. Returns the outcome and its cache key, or None if no attempt works."""
        plan = self._plan
        for pruned in attempts:
            contents, bodies = [each.text.encode("latin-1") for each in pruned], pruned[0].bodies
            attempt = key_of("attempt", self._tools, [step.identity for step in plan.steps], bodies, *contents)
            if self._store.get(attempt) is not None or attempt in self.failures:
                continue
            for each, content in zip(plan.passes, contents):
                Path(each.file).write_bytes(content)
            steps = Steps(plan, self._store, self._settings, self._tools, bodies)
            try:
                return Outcome(0, said + steps.run(), _how(steps.ran, plan, pruned=is_pruned)), steps.key
            except Unreadable:
                continue
            except StepFailed as error:
                if Outcome(error.code, error.messages).lacked_memory or is_mendable(error.messages):
                    raise
                if not self.failures:
                    self._tell_early(error.messages)
                self.failures[attempt] = {MESSAGES: error.messages[:65536]}
        return None

    def _tell_early(self, messages: bytes) -> None:
        """Pass on an error that is most likely the project's own. Only the stock compile, much later, can be sure."""
        first, top = _ERROR.search(messages.decode(errors="replace")), self._settings.top
        line = first[0][len(top) :] if first and first[0].startswith(top) else ""
        # The pruner's own guards name the tool, and a missing intrinsic is about to be mended.
        if line and "torchmatrix" not in line and not LACKS_INTRINSIC.search(messages):
            Ledger(self._settings.folder).add(FirstError(line))

    def _whole(self, texts: list[str], stock: Callable[[], Outcome]) -> tuple[Outcome, str]:
        identities = [step.identity for step in self._plan.steps]
        key = key_of("stock", self._tools, identities, *(text.encode("latin-1") for text in texts))
        entry = self._store.get(key)
        if entry is not None:
            return Outcome(0, entry[MESSAGES], "cached"), key
        outcome = stock()
        if outcome.code == 0:
            self._store.put(key, {MESSAGES: outcome.messages, OBJECT: Path(self._request.output).read_bytes()})
        return outcome, key


def _how(ran: set[str], plan: Plan, *, pruned: bool) -> str:
    if not ran:
        return "cached"
    if len(plan.passes) > 1 and not ran & {"cicc", "ptxas"}:
        return "kernels cached"
    return "pruned" if pruned else "stock"
