"""Run the preprocessor: for the host, and then for each arch.

Half of a pass goes into the four thousand headers that torch generates under `ATen/ops`, which come out alike every
time. So the devices' passes find empty files in their place, and get the host's text of them put back in.
"""

from __future__ import annotations

import os
import re
from typing import Iterable, Iterator, Sequence

from ..prune.libraries import libraries_in
from ..prune.preprocessed import ENTERED, as_path, as_written, included_files
from ..slots import Slots
from .dryrun import Pass, Plan
from .steps import on_spare_slots, run
from .store import content_of

_FOLDER = "/ATen/ops/"
_NESTING = re.compile(r'\n# [0-9]+ "(.*)" ([12])')
_DIRECTIVE = re.compile(rb"#(?!pragma once\n|include <)")
_MACRO = re.compile(rb"[A-Z][A-Z0-9]*_[A-Z0-9_]+")
_STANDARD_HEADER = re.compile(rb"#include <([^/>]+)>")
_DEFINED = re.compile(rb"(?:#|%:)[ \t]*(?:define|undef)[\s\\]+(\w+)")
_FLAG = re.compile(r"(?:^|\s)-[DU] ?(\w+)")
_WORDS_ALONE = bytes(byte if chr(byte).isalnum() or byte == ord("_") else ord(" ") for byte in range(256))
_SAME_FOR_ALL = {b"TORCH_API", b"STATIC_CONSTEXPR_STR_INL_EXCEPT_WIN_CUDA"}


def preprocess(plan: Plan, slots: Slots, toolchain: Sequence[str]) -> tuple[list[str], bytes]:
    """The text of each pass, and the messages."""

    def stock(each: Pass, *flags: str) -> tuple[str, bytes]:
        said = run([each.argv[0], *flags, *each.argv[1:]], plan.variables)
        return content_of(each.file).decode("latin-1"), said

    def with_shared_headers(each: Pass) -> tuple[str, bytes]:
        text, said = stock(each, f"-I{shared.folder}")
        whole = shared.restored(text)
        return stock(each) if whole is None else (whole, said)

    host, *devices = plan.passes
    results = [stock(host)]
    if devices:
        shared = SharedHeaders(results[0][0], f"{os.path.dirname(host.file)}/empty", toolchain)
        is_worth_it = shared.write_empty_headers(" ".join(host.argv))
        results += on_spare_slots(with_shared_headers if is_worth_it else stock, devices, slots)
    return [text for text, _ in results], b"".join(dict.fromkeys(said for _, said in results))


class SharedHeaders:
    """The headers whose preprocessed text a device's pass can borrow from the host's pass."""

    def __init__(self, host: str, folder: str, toolchain: Sequence[str]) -> None:
        self.folder = folder
        self._texts: dict[str, str] = {}
        """Each header's text, by its name under `ATen/ops`. It is empty if that text lies within another header's."""
        roots: list[str] = [file.rpartition(_FOLDER)[0] for file in ENTERED.findall(host) if _FOLDER in file]
        self._root = roots[0] if roots else folder
        self._order = self._torch_files(host)
        self._contents: set[bytes] = set()
        prefix = self._root + _FOLDER
        for text, files in _blocks(host, prefix):
            contents = [_content(file) for file in files if file.startswith(prefix)]
            if len(contents) == len(files) and all(map(_is_plain, contents)):
                self._contents.update(contents)
                first, *others = (file[len(prefix) :] for file in files)
                self._texts.update({first: text}, **dict.fromkeys(others, ""))
        everything = b"\n".join(self._contents)
        self._words = set(everything.translate(_WORDS_ALONE).split())
        self._standard_headers = set(map(os.fsdecode, _STANDARD_HEADER.findall(everything)))
        self._host_files = included_files(host)
        self._trusted = (*libraries_in(self._host_files, toolchain).starts, folder)

    def write_empty_headers(self, command: str) -> bool:
        """Write the empty stand-ins for the shared headers. Returns False if no header can be shared."""
        flags = map(os.fsencode, _FLAG.findall(command))
        if not self._texts or not self._words.isdisjoint(flags) or self._is_altered_by(self._host_files):
            return False
        for name in self._texts:
            path = self.folder + _FOLDER + as_path(name)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY))
        return True

    def restored(self, text: str) -> str | None:
        """Put the host's text in place of the empty headers.

        Returns None unless torch's headers then come in the host's order, which shows that each had what it includes.
        """
        before = text[: text.find(as_written(self.folder))]
        if not all(f'/{name}" 1' in before for name in self._standard_headers):
            return None
        if self._is_altered_by(included_files(text) - self._host_files):
            return None
        left = dict(self._texts)

        def restore(match: re.Match[str]) -> str:
            name, way_back, flags = match.groups()
            own = left.pop(name, "")
            return f"{own}{way_back} 2{flags}" if own else way_back + flags

        stand_in = re.escape(as_written(self.folder) + _FOLDER)
        whole = re.sub(rf'\n# 1 "{stand_in}(.*)" 1.*(\n# [0-9]+ ".*") 2(.*)', restore, text)
        # Under `#pragma once`, the host's pass skipped exact copies of headers. They declare nothing new.
        known = set(self._order)
        order = [file for file in self._torch_files(whole) if file in known or _content(file) not in self._contents]
        return whole if order == self._order else None

    def _is_altered_by(self, files: Iterable[str]) -> bool:
        """Whether these files define a macro whose name occurs in a shared header, which could then differ by pass."""
        own = (content_of(file) for file in files if not file.startswith(self._trusted))
        return any(not self._words.isdisjoint(_DEFINED.findall(content)) for content in own)

    def _torch_files(self, text: str) -> list[str]:
        return [file for file in ENTERED.findall(text) if file.startswith((self._root + "/", as_written(self.folder)))]


def _blocks(text: str, prefix: str) -> Iterator[tuple[str, list[str]]]:
    """Yield the text of each header under `prefix` that is included from outside it, and the files in that text."""
    start = depth = 0
    files: list[str] = []
    for marker in _NESTING.finditer(text):
        file, is_entered = marker[1], marker[2] == "1"
        if is_entered and not depth and file.startswith(prefix):
            start, depth, files = marker.start(), 1, [file]
        elif is_entered and depth:
            depth += 1
            files.append(file)
        elif depth:
            depth -= 1
            if not depth:
                yield text[start : marker.start()], files


def _content(file: str) -> bytes:
    return content_of(as_path(file))


def _is_plain(content: bytes) -> bool:
    """Whether a header defines no macro, tests none, and uses none that could depend on the pass."""
    is_inert = b"#pragma once\n" in content and not _DIRECTIVE.search(content)
    return is_inert and _SAME_FOR_ALL.issuperset(_MACRO.findall(content))
