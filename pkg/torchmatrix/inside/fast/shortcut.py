"""Find a compile's result without running the preprocessor, when nothing that it read has changed."""

from __future__ import annotations

import json
import os
import re
import time
from pathlib import Path
from typing import Iterable

from ..wrapper.settings import Settings
from .request import Request
from .store import Store, key_of

_VARIABLES = "CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS SOURCE_DATE_EPOCH"
_SEARCHED = re.compile(
    r"(?:^|,|-Xcompiler=)(?:-I|-isystem|-iquote|-idirafter|--include-path|--system-include)=?([^,]*)"
)
_CLOCK = re.compile(rb"__(?:TIME|DATE|TIMESTAMP)__")
_ASKS_FOR_FILE = re.compile(rb'__has_include(?:_next)?\s*\(\s*(?:[<"]([^>"]+)|\w)')
_REMEMBERED = 4


class Shortcut:
    def __init__(self, request: Request, settings: Settings, store: Store, tools: str) -> None:
        self._request, self._store, self._started = request, store, time.time()
        self._work = os.path.dirname(settings.folder)
        installed = settings.toolchain_folders
        self._installed = re.compile("|".join([*map(re.escape, installed), r".*/site-packages/torch/include/"]))
        words = [
            request.tool,
            *request.arguments,
            os.getcwd(),
            *(os.environ.get(name, "") for name in _VARIABLES.split()),
        ]
        self._key = key_of("shortcut", tools, self._anywhere(words), Path(request.source).read_bytes())

    def find(self) -> tuple[str, bytes, list[str]] | None:
        """The key of the object file, the messages, and the files that were read."""
        for known in self._known():
            files = [file.replace("\0", self._work) for file in known["files"]]
            if self._state(files) == known["state"]:
                return known["result"], known["messages"].encode("latin-1"), files
        return None

    def remember(self, files: Iterable[str], result: str, messages: bytes) -> None:
        files = sorted(files)
        state = self._state(files)
        if state is not None:
            new = {
                "files": self._anywhere(files),
                "state": state,
                "result": result,
                "messages": messages.decode("latin-1"),
            }
            known = [new, *(each for each in self._known() if each["state"] != state)][:_REMEMBERED]
            self._store.put(self._key, {"known": json.dumps(known).encode()})

    def _known(self) -> list[dict[str, str]]:
        entry = self._store.get(self._key)
        return json.loads(entry["known"]) if entry else []

    def _anywhere(self, words: list[str]) -> list[str]:
        return [word.replace(self._work, "\0") for word in words]

    def _state(self, files: list[str]) -> str | None:
        """None if they cannot stand for the result. Installed headers are many, so size and time stand for each."""
        facts: list[object] = []
        own: list[str] = []
        sought: list[str] = []
        for file in files:
            try:
                status = os.stat(file)
                if self._installed.match(file):
                    facts.append([status.st_size, status.st_mtime_ns])
                    continue
                content = Path(file).read_bytes()
            except OSError:
                return None
            asked = _ASKS_FOR_FILE.findall(content)
            if status.st_mtime > self._started or _CLOCK.search(content) or b"" in asked:
                return None
            facts.append(key_of(content))
            own.append(file)
            sought += map(os.fsdecode, asked)
        return key_of(facts, self._anywhere(self._on_offer([*files, *sought], own)))

    def _on_offer(self, files: list[str], own: list[str]) -> list[str]:
        """The files that an #include of any of these could find, so that a new one that hides another is noticed."""
        words = self._request.arguments
        folders = {os.path.dirname(file) or "." for file in own}
        for word, following in zip(words, [*words[1:], ""]):
            folders.update(folder or following for folder in _SEARCHED.findall(word))
        for name in _VARIABLES.split()[:3]:
            folders.update(filter(None, os.environ.get(name, "").split(":")))
        endings: dict[str, set[str]] = {}
        for parts in (file.split("/") for file in files):
            for index in range(max(0, len(parts) - 7), len(parts)):
                endings.setdefault(parts[index], set()).add("/".join(parts[index:]))
        found: list[str] = []
        for folder in folders:
            if os.path.isdir(folder) and not self._installed.match(folder + "/"):
                for name in endings.keys() & os.listdir(folder):
                    found += filter(os.path.isfile, (f"{folder}/{ending}" for ending in endings[name]))
        return sorted(found)
