"""The texts of each attempt at a file. The pruner runs only if the cache lacks its result for the same outline."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from functools import lru_cache
from typing import Iterator

from ..mend.portable import public_name
from ..prune.libraries import Libraries
from ..prune.own_code import OwnCode, split_at_own_code, with_own_code
from ..prune.preprocessed import MARKER, Unreadable, as_written
from ..prune.pruner import NO_UNUSED_WARNING, Pruned, Pruner
from ..settings import Settings
from .store import Store, key_of

# Whoever edits a file builds it for an arch or two. For more, storing the texts would cost more than it saves.
_REMEMBERED_PASSES = 3
_NAMED = re.compile(r'\n# [0-9]+ "(.*)"')


class Prunings:
    def __init__(self, libraries: Libraries, settings: Settings, store: Store, tools: str) -> None:
        self._libraries, self._settings, self._store, self._tools = libraries, settings, store, tools
        self._names: dict[str, str] = {}

    def attempts(self, texts: list[str], *, is_late: bool) -> Iterator[list[Pruned]]:
        """With `is_late` there is no bold attempt: its mistakes would only show in the link, too late to try again."""
        if not self._libraries.torch:
            yield [Pruned(self.public(text)) for text in texts]
            return
        # The pruner cannot know all of C++, and code that trips it must fall back instead of failing the build.
        with suppress(Unreadable, RecursionError, LookupError):
            for bold in (False,) if is_late else (True, False):
                yield self._attempt(texts, bold=bold)

    def _attempt(self, texts: list[str], *, bold: bool) -> list[Pruned]:
        @lru_cache(maxsize=None)
        def set_aside(tail: str, *, without_kernels: bool) -> tuple[str, str | None]:
            """The outline and the text. Code that ends what a library's header has begun is not set aside."""
            try:
                own = OwnCode(tail, without_kernels=without_kernels) if tail else None
            except Unreadable:
                own = None
            if own is None:
                return tail, None
            quiet = "\n" + NO_UNUSED_WARNING.rstrip() if own.has_hollow_functions else ""
            return own.outline, quiet + self._quietly(own.text)

        heads, tails = zip(*(split_at_own_code(text, self._libraries.starts) for text in texts))
        is_cuda = len(texts) > 1
        parts = [set_aside(tail, without_kernels=bold and is_cuda and not index) for index, tail in enumerate(tails)]
        pruned = self._pruned([head + outline for head, (outline, _) in zip(heads, parts)], bold=bold)
        return [
            each if own is None else Pruned(with_own_code(each.text, own), each.bodies)
            for each, (_, own) in zip(pruned, parts)
        ]

    def _pruned(self, texts: list[str], *, bold: bool) -> list[Pruned]:
        key = self._key(texts, bold=bold) if len(texts) <= _REMEMBERED_PASSES else ""
        entry = self._store.get(key) if key else None
        if entry is None:
            pruned = Pruner(self._libraries, texts[0], texts[1:]).prune(bold=bold)
            public = {text: self._quietly(text).encode("latin-1") for text in {each.text for each in pruned}}
            entry = {str(index): public[each.text] for index, each in enumerate(pruned)}
            bodies = {number: self._quietly(body) for number, body in pruned[0].bodies.items()}
            entry["bodies"] = json.dumps(bodies).encode()
            if key:
                self._store.put(key, entry)
        host, *devices = (entry[str(index)].decode("latin-1") for index in range(len(texts)))
        return [Pruned(host, json.loads(entry["bodies"])), *map(Pruned, devices)]

    def _key(self, texts: list[str], *, bold: bool) -> str:
        """The result has the files' public names, so the key has them too, and not the workspace's own."""
        names = [self._public_name(file) for file in dict.fromkeys(_NAMED.findall("\n" + "\n".join(texts)))]
        in_workspace = re.compile(rf'(\n# [0-9]+ "){re.escape(as_written(os.path.dirname(self._settings.folder)))}')
        contents = (in_workspace.sub(r"\1", "\n" + text).encode("latin-1") for text in texts)
        return key_of("pruned", self._tools, bold, names, *contents)

    def _quietly(self, text: str) -> str:
        return self.public(text, self._libraries.starts)

    def public(self, text: str, quiet: tuple[str, ...] = ()) -> str:
        """Rewrite the line markers so that the text is the same in every workspace, and hides how files nest."""

        def marker(match: re.Match[str]) -> str:
            line, file, flags = match.groups()
            # Flag 3 marks a system header, which silences warnings that only pruning has caused.
            flags = flags or (" 3" if file.startswith(quiet) else "")
            return f'\n# {line} "{self._public_name(file)}"{flags}'

        return MARKER.sub(marker, "\n" + text)[1:]

    def _public_name(self, file: str) -> str:
        if file not in self._names:
            self._names[file] = as_written(self._name_of(os.fsdecode(file.encode("latin-1"))))
        return self._names[file]

    def _name_of(self, file: str) -> str:
        settings = self._settings
        if settings.for_wheel:
            name = file if file.startswith("<") else public_name(file, settings)
            return settings.top + name[2:] if name.startswith("./") else name
        return file.replace(f"{settings.folder}/cuda", settings.layout.cuda_home)
