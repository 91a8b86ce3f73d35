"""Find a compile's result without running the preprocessor, when nothing that it read has changed."""

from __future__ import annotations

import json
import os
import re
import time
from typing import Iterable, NamedTuple

from ..call import flags
from ..call.command import Command
from ..prune.libraries import PYTHON_HEADERS
from ..settings import Settings
from .dryrun import Plan
from .store import Store, content_of, key_of

_PATH_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
_CLOCK = re.compile(rb"__(?:TIME|DATE|TIMESTAMP)__")
_ASKS_FOR_FILE = re.compile(rb'__has_include(?:_next)?\s*\(\s*(?:[<"]([^>"]+)|\w)')
_DIRECTIVE = re.compile(rb"^[ \t]*#(?:.*\\\r?\n)*.*", re.M)
_FILE_NAME = re.compile(rb'<([^\s<>\0]+)>|"([^"\n\0]+)"')
_REMEMBERED = 12
_TICK = 2


class _Unsteady(Exception):
    """The file was only just written, or its content does not decide its preprocessed text, as with `__TIME__`."""


class _Read(NamedTuple):
    digest: str
    sought: list[str]
    """The headers that may be looked for, whether or not the preprocessor then reads them."""


class DirectMode:
    def __init__(self, source: str, plan: Plan, settings: Settings, store: Store, tools: str) -> None:
        self._store, self._started = store, time.time()
        self._words = [word for each in plan.passes for word in each.argv if word != each.file]
        self._searched = _searched_folders(self._words)
        self._folders = _moving_folders(settings, self._searched)
        installed = settings.toolchain_folders
        self._installed = re.compile("|".join([*map(re.escape, installed), r".*/site-packages/torch/include/"]))
        self._workspace = Store(os.path.join(settings.folder, "read"))
        # Paths in a macro's value stay as they are, because that value can end up in the object file.
        pairs = zip(["", *self._words], self._words)
        words = [word if "-D" in (before, word[:2]) else self._anywhere(word) for before, word in pairs]
        words += [self._anywhere(word) for step in plan.steps for word in step.identity]
        words += [self._anywhere(os.environ.get(name, "")) for name in (*_PATH_VARIABLES, "SOURCE_DATE_EPOCH")]
        # The working folder only shows in debug information, which a wheel lacks. Leaving it out lets Pythons share
        # entries, since setuptools names that folder after the Python version.
        words += [] if settings.for_wheel else [os.getcwd()]
        self._key = key_of("direct", tools, words, content_of(source))

    def find(self) -> tuple[str, bytes, list[str]] | None:
        """Look for an earlier result. Returns its object file's key, its messages and the files that it read."""
        for known in self._known():
            files = list(map(self._here, known["files"]))
            if self._state(files) == known["state"]:
                return known["result"], known["messages"].encode("latin-1"), files
        return None

    def remember(self, files: Iterable[str], result: str, messages: bytes) -> None:
        files = sorted(files)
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
        parts[1::2] = [self._folders.get(name, "/dev/null/") for name in parts[1::2]]
        return "".join(parts)

    def _state(self, files: list[str]) -> str | None:
        """A hash of the files and of what else an #include could find. None if the result depends on more than that."""
        command = os.fsencode(" ".join(self._words))
        if _CLOCK.search(command):
            return None
        own = [file for file in files if not self._installed.match(file)]
        try:
            read = [self._read_installed(list(filter(self._installed.match, files))), *map(self._read_own, own)]
        except (OSError, _Unsteady):
            return None
        folders = self._searched | {".", *(os.path.dirname(file) or "." for file in own)}
        sought = {*_file_names(command), *(name for each in read for name in each.sought)}
        offered = {*_on_offer(files, folders), *(os.path.join(folder, name) for folder in folders for name in sought)}
        # Under `#pragma once`, gcc silently skips a copy of a header that it has read, so unread headers count too.
        unread = filter(os.path.isfile, offered.difference(files))
        others = {self._anywhere(file): "" if self._installed.match(file) else _digest(file) for file in unread}
        places = [self._anywhere(os.path.abspath(file)) for file in files if not os.path.isabs(file)]
        return key_of([each.digest for each in read], sorted(others.items()), places)

    def _read_installed(self, files: list[str]) -> _Read:
        """Hash the installed headers, once for each workspace: there are thousands, and most sources share them."""
        stamps = [(each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in map(os.stat, files)]
        key = key_of(files, stamps)
        entry = self._workspace.get(key)
        if entry is not None:
            return _Read(*json.loads(entry["read"]))
        contents = list(map(content_of, files))
        asked = {name for each in contents for name in _ASKS_FOR_FILE.findall(each) if name}
        read = _Read(key_of(*contents), sorted(map(os.fsdecode, asked)))
        # Only older files are remembered. A new one could change again without getting a new timestamp.
        if all(changed / 1e9 < self._started - _TICK for *_, changed in stamps):
            self._workspace.put(key, {"read": json.dumps(read).encode()})
        return read

    def _read_own(self, file: str) -> _Read:
        content, status = content_of(file), os.stat(file)
        is_new = max(status.st_mtime, status.st_ctime) > self._started
        if is_new or _CLOCK.search(content) or b"" in _ASKS_FOR_FILE.findall(content):
            raise _Unsteady
        return _Read(key_of(content), _file_names(b"\n".join(_DIRECTIVE.findall(content))))


def _digest(file: str) -> str:
    return key_of(content_of(file))


def _file_names(text: bytes) -> list[str]:
    return [os.fsdecode(angled or quoted) for angled, quoted in _FILE_NAME.findall(text)]


def _searched_folders(words: list[str]) -> set[str]:
    folders = set(Command("g++", words).values(*flags.INCLUDE_FOLDERS))
    return folders.union(*(filter(None, os.environ.get(name, "").split(":")) for name in _PATH_VARIABLES))


def _moving_folders(settings: Settings, searched: set[str]) -> dict[str, str]:
    """The folders whose paths differ between workspaces or Pythons, and do not show in the object file."""
    folders = {"work": os.path.dirname(settings.folder)}
    # Before gcc 8, __FILE__ is the real path.
    if settings.for_wheel and settings.gcc >= 8:
        folders.update((str(number), folder) for number, (folder, _) in enumerate(settings.path_names))
        folders["venv"] = os.path.join(os.path.dirname(os.path.dirname(settings.layout.python)), "include")
        for folder in sorted(filter(os.path.isabs, searched)):
            if all(os.path.exists(f"{folder}/{name}") for name in PYTHON_HEADERS):
                folders["python"] = folder
    return dict(sorted(folders.items(), key=lambda item: -len(item[1])))


def _on_offer(files: list[str], folders: set[str]) -> Iterable[str]:
    """The other paths at which an #include of these files could look, so that a new header there is noticed."""
    read: dict[str, set[str]] = {}
    for place, _, name in (file.rpartition("/") for file in files):
        read.setdefault(place, set()).add(name)
    for folder in filter(os.path.isdir, folders):
        present = set(os.listdir(folder))
        for place, names in read.items():
            parts = place.split("/")[-6:]
            yield from (f"{folder}/{name}" for name in names & present)
            for other in ("/".join([folder, *parts[index:]]) for index, part in enumerate(parts) if part in present):
                if other != place and os.path.isdir(other):
                    yield from (f"{other}/{name}" for name in names)
