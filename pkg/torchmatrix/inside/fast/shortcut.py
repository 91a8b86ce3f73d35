"""Find a compile's result without running the preprocessor, when nothing that it read has changed."""

from __future__ import annotations

import json
import os
import re
import time
from pathlib import Path
from typing import Iterable, NamedTuple

from ..wrapper.settings import Settings
from .request import Request
from .store import Store, key_of

_VARIABLES = "CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS SOURCE_DATE_EPOCH"
_SEARCHED = re.compile(
    r"(?:^|,|-Xcompiler=)(?:-I|-isystem|-iquote|-idirafter|--include-path|--system-include)=?([^,]*)"
)
_VALUE = re.compile(r"(?!(?:-Xcompiler=)?(?:-idirafter|-isystem|-ffile-prefix-map=)).*=")
_CLOCK = re.compile(rb"__(?:TIME|DATE|TIMESTAMP)__")
_ASKS_FOR_FILE = re.compile(rb'__has_include(?:_next)?\s*\(\s*(?:[<"]([^>"]+)|\w)')
_REMEMBERED = 12


class _File(NamedTuple):
    digest: str
    sought: list[str]
    """The headers whose presence it asks about."""


class Shortcut:
    def __init__(self, request: Request, settings: Settings, store: Store, tools: str) -> None:
        self._request, self._store, self._started = request, store, time.time()
        self._searched = _searched_folders(request.arguments)
        self._folders = _moving_folders(settings, self._searched)
        installed = settings.toolchain_folders
        self._installed = re.compile("|".join([*map(re.escape, installed), r".*/site-packages/torch/include/"]))
        self._files: dict[str, _File | None] = {}
        words = [request.tool, *request.arguments, *(os.environ.get(name, "") for name in _VARIABLES.split())]
        # Only debug information holds it, which a wheel lacks. setuptools names it after the Python version.
        words += [] if settings.for_wheel else [os.getcwd()]
        # A macro's value can end up in the object file, folders and all.
        work = os.path.dirname(settings.folder)
        words = [word.replace(work, "\0") if _VALUE.match(word) else self._anywhere(word) for word in words]
        self._key = key_of("shortcut", tools, words, Path(request.source).read_bytes())

    def find(self) -> tuple[str, bytes, list[str]] | None:
        """The key of the object file, the messages, and the files that were read."""
        for known in self._known():
            files = list(map(self._here, known["files"]))
            if self._state(files) == known["state"]:
                return known["result"], known["messages"].encode("latin-1"), files
        return None

    def remember(self, files: Iterable[str], result: str, messages: bytes) -> None:
        files = sorted(files)
        self._files.clear()
        state = self._state(files)
        if state is not None:
            new = {
                "files": list(map(self._anywhere, files)),
                "state": state,
                "result": result,
                "messages": messages.decode("latin-1"),
            }
            known = [new, *(each for each in self._known() if each["state"] != state)][:_REMEMBERED]
            self._store.put(self._key, {"known": json.dumps(known).encode()})

    def _known(self) -> list[dict[str, str]]:
        entry = self._store.get(self._key)
        return json.loads(entry["known"]) if entry else []

    def _anywhere(self, word: str) -> str:
        for name, folder in self._folders.items():
            word = word.replace(folder, f"\0{name}\0")
        return word

    def _here(self, word: str) -> str:
        parts = word.split("\0")
        return "".join(self._folders.get(part, "/dev/null/") if odd % 2 else part for odd, part in enumerate(parts))

    def _state(self, files: list[str]) -> str | None:
        """None if they cannot stand for the result."""
        read = []
        for file in files:
            if file not in self._files:
                self._files[file] = self._read(file)
            found = self._files[file]
            if found is None:
                return None
            read.append(found)
        beside = {os.path.dirname(file) or "." for file in files if not self._installed.match(file)}
        names = [*files, *(name for each in read for name in each.sought)]
        offered = sorted(map(self._anywhere, _on_offer(names, self._searched | beside | {"."})))
        places = [self._anywhere(os.path.abspath(file)) for file in files if not os.path.isabs(file)]
        return key_of([each.digest for each in read], offered, places)

    def _read(self, file: str) -> _File | None:
        try:
            content, changed = Path(file).read_bytes(), os.stat(file).st_mtime
        except OSError:
            return None
        asked = _ASKS_FOR_FILE.findall(content)
        if not self._installed.match(file) and (changed > self._started or _CLOCK.search(content) or b"" in asked):
            return None
        return _File(key_of(content), [os.fsdecode(name) for name in asked if name])


def _searched_folders(words: list[str]) -> set[str]:
    pairs = zip(words, [*words[1:], ""])
    folders = {folder or following for word, following in pairs for folder in _SEARCHED.findall(word)}
    return folders.union(*(filter(None, os.environ.get(name, "").split(":")) for name in _VARIABLES.split()[:3]))


def _moving_folders(settings: Settings, searched: set[str]) -> dict[str, str]:
    """Those that lie elsewhere in another workspace or under another Python, and that the result does not show."""
    folders = {"work": os.path.dirname(settings.folder)}
    # Before gcc 8, __FILE__ is the real path.
    if settings.for_wheel and settings.gcc >= 8:
        folders.update((str(number), folder) for number, (folder, _) in enumerate(settings.path_names))
        folders["venv"] = os.path.join(os.path.dirname(os.path.dirname(settings.layout.python)), "include")
        for folder in sorted(filter(os.path.isabs, searched)):
            if all(os.path.exists(f"{folder}/{name}") for name in ("Python.h", "patchlevel.h")):
                folders["python"] = folder
    return dict(sorted(folders.items(), key=lambda item: -len(item[1])))


def _on_offer(files: list[str], folders: set[str]) -> Iterable[str]:
    """The files that an #include of any of these could find, so that a new one that hides another is noticed."""
    endings: dict[str, set[str]] = {}
    for parts in (file.split("/") for file in files):
        for index in range(max(0, len(parts) - 7), len(parts)):
            endings.setdefault(parts[index], set()).add("/".join(parts[index:]))
    for folder in filter(os.path.isdir, folders):
        for name in endings.keys() & os.listdir(folder):
            yield from filter(os.path.isfile, (f"{folder}/{ending}" for ending in endings[name]))
