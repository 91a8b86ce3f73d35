"""Make an object file the quickest safe way: from the cache, from pruned headers, or else as the command says."""

from __future__ import annotations

import gc
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Callable, Iterator

from ..wrapper.outcome import Outcome
from ..wrapper.portable import public_name
from ..wrapper.settings import Settings
from ..wrapper.slots import Slots
from .libraries import Libraries, libraries_in
from .plan import NoPlan, Plan, plan_for
from .preprocessed import MARKER, Unreadable, as_written, included_files
from .prune import Pruned, Pruner
from .request import Request
from .shortcut import Shortcut
from .steps import MESSAGES, StepFailed, Steps, on_spare_slots, run
from .store import Entry, Store, key_of

_OBJECT = "object.o"


def compile_fast(request: Request, settings: Settings, stock: Callable[[], Outcome]) -> Outcome:
    """Whatever goes wrong on the way, the outcome is that of `stock`, and nothing else is heard of it."""
    # The declarations of one file are millions of objects, and none is garbage before the process ends.
    gc.disable()
    try:
        with tempfile.TemporaryDirectory(prefix="torchmatrix-") as scratch:
            return _Compile(request, settings, stock).run(scratch)
    except (NoPlan, StepFailed, OSError, ValueError) as error:
        failure = Outcome(error.code, error.messages) if isinstance(error, StepFailed) else None
        return failure if failure and failure.lacked_memory else stock()


class _Compile:
    def __init__(self, request: Request, settings: Settings, stock: Callable[[], Outcome]) -> None:
        self._request, self._settings, self._stock = request, settings, stock
        self._store = Store(settings.cache)
        self._slots = Slots(settings.folder, settings.jobs)
        self._tools = key_of(settings.tools, settings.for_wheel)
        self._names: dict[str, str] = {}
        self._failures: dict[str, Entry] = {}

    def run(self, scratch: str) -> Outcome:
        plan = plan_for(self._request, self._settings, scratch)
        shortcut = Shortcut(self._request.source, plan, self._settings, self._store, self._tools)
        known = shortcut.find()
        entry = self._store.get(known[0]) if known else None
        if known and entry:
            self._deliver(entry[_OBJECT], known[2])
            return Outcome(0, known[1], "cached")
        said = on_spare_slots(lambda each: run(each.argv, plan.variables), plan.passes, self._slots)
        texts = [Path(each.file).read_bytes().decode("latin-1") for each in plan.passes]
        if any(".incbin" in text or "#pragma GCC pch_preprocess" in text for text in texts):
            raise NoPlan("the assembler or the compiler reads further files")
        files = {file for text in texts for file in included_files(text)}
        outcome, key = self._by_steps(plan, texts, files, b"".join(dict.fromkeys(said))) or self._whole(plan, texts)
        entry = self._store.get(key) if outcome.code == 0 else None
        if entry:
            self._deliver(entry[_OBJECT], files)
            shortcut.remember(files, key, outcome.messages)
            # Only now is it known that the fault was neither the source's nor a full disk's.
            for attempt, failure in self._failures.items():
                self._store.put(attempt, failure)
        return outcome

    def _by_steps(self, plan: Plan, texts: list[str], files: set[str], said: bytes) -> tuple[Outcome, str] | None:
        """None if it does not compile this way."""
        libraries = libraries_in([*map(as_written, files)], [*map(as_written, self._settings.toolchain_folders)])
        quiet = libraries.folders if libraries.torch else ()
        for pruned in _attempts(libraries, texts, is_late=plan.is_finished_by_link):
            contents = [self._public(each.text, quiet).encode("latin-1") for each in pruned]
            bodies = {number: self._public(body, quiet) for number, body in pruned[0].bodies.items()}
            attempt = key_of("attempt", self._tools, [step.identity for step in plan.steps], bodies, *contents)
            if self._store.get(attempt) is not None or attempt in self._failures:
                continue
            for each, content in zip(plan.passes, contents):
                Path(each.file).write_bytes(content)
            steps = Steps(plan, self._store, self._slots, self._tools, bodies)
            try:
                return Outcome(0, said + steps.run(), _how(steps.ran, plan, pruned=bool(quiet))), steps.key
            except Unreadable:
                continue
            except StepFailed as error:
                if Outcome(error.code, error.messages).lacked_memory:
                    raise
                self._failures[attempt] = {MESSAGES: error.messages[:65536]}
        return None

    def _whole(self, plan: Plan, texts: list[str]) -> tuple[Outcome, str]:
        identities = [step.identity for step in plan.steps]
        key = key_of("stock", self._tools, identities, *(self._public(text).encode("latin-1") for text in texts))
        entry = self._store.get(key)
        if entry is not None:
            return Outcome(0, entry[MESSAGES], "cached"), key
        outcome = self._stock()
        if outcome.code == 0:
            self._store.put(key, {MESSAGES: outcome.messages, _OBJECT: Path(self._request.output).read_bytes()})
        return outcome, key

    def _public(self, text: str, quiet: tuple[str, ...] = ()) -> str:
        """With file names that are the same in every workspace, and no trace of how the files nest."""

        def marker(match: re.Match[str]) -> str:
            line, file, flags = match.groups()
            if file not in self._names:
                self._names[file] = as_written(self._name_of(os.fsdecode(file.encode("latin-1"))))
            # What a compiler says about a pruned header is not true of the real one.
            flags = flags or (" 3" if file.startswith(quiet) else "")
            return f'\n# {line} "{self._names[file]}"{flags}'

        return MARKER.sub(marker, "\n" + text)[1:]

    def _name_of(self, file: str) -> str:
        if self._settings.for_wheel:
            return file if file.startswith("<") else public_name(file, self._settings)
        return file.replace(f"{self._settings.folder}/cuda", self._settings.layout.cuda_home)

    def _deliver(self, content: bytes, files: set[str] | list[str]) -> None:
        output = Path(self._request.output)
        if os.path.lexists(output):
            output.unlink()
        output.write_bytes(content)
        self._request.write_dependencies(files)


def _attempts(libraries: Libraries, texts: list[str], *, is_late: bool) -> Iterator[list[Pruned]]:
    """`is_late`: the compiler would not refuse a bold attempt before the link, when it cannot be taken back."""
    if not libraries.torch:
        yield [Pruned(text) for text in texts]
        return
    # C++ has shapes without end, and one that trips the pruner must not fail a build.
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
