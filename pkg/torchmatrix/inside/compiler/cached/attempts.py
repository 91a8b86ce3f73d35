"""Try to compile from aggressively (boldly) pruned text, then from cautiously pruned text, and last the stock way."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Callable, Iterator

from ...shared.building import FirstError
from ...shared.cache_entries import MESSAGES, Entry
from ..ledger import Ledger
from ..mend.portable import public_name
from ..mend.warps import LACKS_INTRINSIC
from ..outcome import Outcome, StepFailed
from ..prune.libraries import Libraries, libraries_in
from ..prune.preprocessed import MARKER, Unreadable, as_written, included_files
from ..prune.pruner import Pruned, Pruner
from ..settings import Settings
from ..slots import Slots
from .dryrun import OBJECT, NoPlan, Plan
from .passes import preprocess
from .request import Request
from .steps import Steps
from .store import Store, key_of

_ERROR = re.compile(r"^\S.*?[:(][0-9]+(?::[0-9]+|\))?: (?:fatal )?error\b.*", re.MULTILINE)


class Attempts:
    def __init__(self, request: Request, settings: Settings, plan: Plan, store: Store, tools: str) -> None:
        self._request, self._settings, self._plan, self._store, self._tools = request, settings, plan, store, tools
        self._slots = Slots(settings.folder, settings.jobs)
        self._top = f"{settings.policy.debug or '.'}/"
        """How the line markers of a wheel's build start the names of the project's own files."""
        self._names: dict[str, str] = {}
        self.failures: dict[str, Entry] = {}
        """A cache entry for each attempt that failed. Once stored, they keep those attempts from being made again."""

    def run(self, stock: Callable[[], Outcome], is_mendable: Callable[[bytes], bool]) -> tuple[Outcome, str, set[str]]:
        """Compile, and return the outcome, the key of the object file's cache entry, and the files that were read."""
        texts, said = preprocess(self._plan, self._slots, self._settings.toolchain_folders)
        if any(".incbin" in text or "#pragma GCC pch_preprocess" in text for text in texts):
            raise NoPlan("the assembler or the compiler reads further files")
        files = included_files(*texts)
        outcome, key = self._by_steps(texts, files, said, is_mendable) or self._whole(texts, stock)
        return outcome, key, files

    def _by_steps(
        self, texts: list[str], files: set[str], said: bytes, is_mendable: Callable[[bytes], bool]
    ) -> tuple[Outcome, str] | None:
        """Compile step by step from pruned text. Returns the outcome and its cache key, or None if no attempt works."""
        plan = self._plan
        libraries = libraries_in([*map(as_written, files)], [*map(as_written, self._settings.toolchain_folders)])
        quiet = libraries.starts if libraries.torch else ()
        for pruned in _prunings(libraries, texts, is_late=plan.is_finished_by_link):
            contents = [self._public(each.text, quiet).encode("latin-1") for each in pruned]
            bodies = {number: self._public(body, quiet) for number, body in pruned[0].bodies.items()}
            attempt = key_of("attempt", self._tools, [step.identity for step in plan.steps], bodies, *contents)
            if self._store.get(attempt) is not None or attempt in self.failures:
                continue
            for each, content in zip(plan.passes, contents):
                Path(each.file).write_bytes(content)
            steps = Steps(plan, self._store, self._settings, self._tools, bodies)
            try:
                return Outcome(0, said + steps.run(), _how(steps.ran, plan, pruned=bool(quiet))), steps.key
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
        first = _ERROR.search(messages.decode(errors="replace"))
        line = first[0][len(self._top) :] if first and first[0].startswith(self._top) else ""
        # The pruner's own guards name the tool, and a missing intrinsic is about to be mended.
        if line and "torchmatrix" not in line and not LACKS_INTRINSIC.search(messages):
            Ledger(self._settings.folder).add(FirstError(line))

    def _whole(self, texts: list[str], stock: Callable[[], Outcome]) -> tuple[Outcome, str]:
        identities = [step.identity for step in self._plan.steps]
        key = key_of("stock", self._tools, identities, *(self._public(text).encode("latin-1") for text in texts))
        entry = self._store.get(key)
        if entry is not None:
            return Outcome(0, entry[MESSAGES], "cached"), key
        outcome = stock()
        if outcome.code == 0:
            self._store.put(key, {MESSAGES: outcome.messages, OBJECT: Path(self._request.output).read_bytes()})
        return outcome, key

    def _public(self, text: str, quiet: tuple[str, ...] = ()) -> str:
        """Rewrite the line markers so that the text is the same in every workspace, and hides how files nest."""

        def marker(match: re.Match[str]) -> str:
            line, file, flags = match.groups()
            if file not in self._names:
                self._names[file] = as_written(self._name_of(os.fsdecode(file.encode("latin-1"))))
            # Flag 3 marks a system header, which silences warnings that only pruning has caused.
            flags = flags or (" 3" if file.startswith(quiet) else "")
            return f'\n# {line} "{self._names[file]}"{flags}'

        return MARKER.sub(marker, "\n" + text)[1:]

    def _name_of(self, file: str) -> str:
        if self._settings.for_wheel:
            name = file if file.startswith("<") else public_name(file, self._settings)
            return self._top + name[2:] if name.startswith("./") else name
        return file.replace(f"{self._settings.folder}/cuda", self._settings.layout.cuda_home)


def _prunings(libraries: Libraries, texts: list[str], *, is_late: bool) -> Iterator[list[Pruned]]:
    """Yield the texts of each attempt.

    With `is_late` there is no bold attempt, because its mistakes would only show in the link, when it is too late to
    try again.
    """
    if not libraries.torch:
        yield [Pruned(text) for text in texts]
        return
    # The pruner cannot know all of C++, and code that trips it must fall back instead of failing the build.
    with suppress(Unreadable, RecursionError, LookupError):
        pruner = Pruner(libraries, texts[0], texts[1:])
        for bold in (False,) if is_late else (True, False):
            yield pruner.prune(bold=bold)


def _how(ran: set[str], plan: Plan, *, pruned: bool) -> str:
    if not ran:
        return "cached"
    if len(plan.passes) > 1 and not ran & {"cicc", "ptxas"}:
        return "kernels cached"
    return "pruned" if pruned else "stock"
