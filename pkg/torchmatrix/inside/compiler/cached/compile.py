"""Make an object file the quickest safe way: from the cache, from pruned headers, or else as the command says."""

from __future__ import annotations

import gc
import tempfile
from typing import Callable, Iterable

from ..outcome import Outcome, StepFailed
from ..settings import Settings
from .direct_mode import DirectMode
from .dryrun import OBJECT, NoPlan, plan_for
from .request import Request
from .store import Store, deliver, key_of


def compile_fast(
    request: Request, settings: Settings, stock: Callable[[], Outcome], is_mendable: Callable[[bytes], bool]
) -> Outcome:
    """Compile through the cache and the pruner. If either fails, silently fall back to `stock`."""
    # The declarations of one file are millions of objects, and none is garbage before the process ends.
    gc.disable()
    try:
        with tempfile.TemporaryDirectory(prefix="torchmatrix-") as scratch:
            return _compile(request, settings, stock, is_mendable, scratch)
    except (NoPlan, StepFailed, OSError, ValueError) as error:
        failure = Outcome(error.code, error.messages) if isinstance(error, StepFailed) else None
        return failure if failure and (failure.lacked_memory or is_mendable(failure.messages)) else stock()


def _compile(
    request: Request,
    settings: Settings,
    stock: Callable[[], Outcome],
    is_mendable: Callable[[bytes], bool],
    scratch: str,
) -> Outcome:
    store, tools = Store(settings.cache), key_of(settings.tools, settings.for_wheel, settings.top)
    plan = plan_for(request, settings, scratch)
    direct_mode = DirectMode(request.source, plan, settings, store, tools)
    known = direct_mode.find()
    entry = store.get(known[0]) if known else None
    if known and entry:
        _deliver(request, entry[OBJECT], known[2])
        return Outcome(0, known[1], "cached")
    # This is imported late, because importing the pruner takes as long as a cache hit.
    from .attempts import Attempts

    attempts = Attempts(request, settings, plan, store, tools)
    outcome, key, files = attempts.run(stock, is_mendable)
    entry = store.get(key) if outcome.code == 0 else None
    if entry:
        _deliver(request, entry[OBJECT], files)
        direct_mode.remember(files, key, outcome.messages)
        # Failed attempts are cached only now, when it is clear that neither the source nor a full disk caused them.
        for attempt, failure in attempts.failures.items():
            store.put(attempt, failure)
    return outcome


def _deliver(request: Request, content: bytes, files: Iterable[str]) -> None:
    deliver(request.output, content)
    request.write_dependencies(files)
