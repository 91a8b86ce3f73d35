"""Cache the linking of shared libraries. Most of a link's time goes into reading torch's 100,000 symbols."""

from __future__ import annotations

import json
import os
import re
import subprocess
from contextlib import suppress
from typing import Callable

from ...shared.fatbin import elf_sections
from ..call import flags
from ..call.command import Command
from ..outcome import Outcome
from ..settings import Settings
from .store import Store, content_of, deliver, is_replaceable, key_of

# Only links with these arguments are cached: the linker then writes one file, and reports each that it reads.
_KNOWN = re.compile(
    r"""[^-@].*\.(?:o|a|so) | -(?:[LlDUIO]|isystem|std=|W(?![alp],)|m(?:arch|tune)=).*
    | -(?:s|g[0-3]?|shared|pthread|pipe)
    | -f(?:PIC|pic|wrapv|openmp|(?:function|data)-sections|(?:no-|debug-prefix-map=|visibility|stack-protector).*)
    | -Wl(?:,(?:-O[0-9]|--(?:no-)?(?:as-needed|whole-archive)|--(?:sort-common|gc-sections|(?:en|dis)able-new-dtags)
      |--allow-shlib-undefined|-Bsymbolic(?:-functions)?|-(?:z|rpath|rpath-link|soname)[,=][^,]+))+ | -Wl,-L[^,]+""",
    re.X,
)
_VARIABLES = ("LIBRARY_PATH", "LD_RUN_PATH", "GCC_EXEC_PREFIX", "COMPILER_PATH")
_INTERFACE = (b".dynsym", b".dynstr", b".gnu.version", b".gnu.version_d", b".dynamic")
_WORK = "\0work\0"


def is_cacheable(command: Command, settings: Settings) -> bool:
    if not settings.for_wheel or command.tool == "nvcc" or command.phase != "link" or not command.has(flags.SHARED):
        return False
    own = f"-specs={settings.folder}/"
    words = zip(["", *command.arguments], command.arguments)
    return is_replaceable(command.output) and all(
        word == "-o" or before in ("-o", "-L", "-l", "-isystem") or word.startswith(own) or _KNOWN.fullmatch(word)
        for before, word in words
    )


def link_fast(command: Command, settings: Settings, stock: Callable[[], Outcome]) -> Outcome:
    try:
        return _link(command, settings) or stock()
    except (OSError, ValueError):
        return stock()


def _link(command: Command, settings: Settings) -> Outcome | None:
    """Link through the cache. Returns None on failure, so that the unchanged command can give the real messages."""
    store, work, output = Store(settings.cache), os.path.dirname(settings.folder), str(command.output)
    words = [*command.arguments, *(os.environ.get(name, "") for name in _VARIABLES), os.getcwd()]
    key = key_of("link", settings.tools, command.tool, [word.replace(work, _WORK) for word in words], _offered(command))

    def result_key(files: list[str]) -> str:
        return key_of(key, files, [_digest(file.replace(_WORK, work)) for file in files])

    # If a file that the cached link read is gone, that is a cache miss.
    with suppress(FileNotFoundError):
        known = store.get(key)
        entry = store.get(result_key(json.loads(known["files"]))) if known else None
        if entry:
            deliver(output, entry["library"], 0o777)
            return Outcome(0, entry["messages"], "cached")
    argv = [settings.layout.tool(command.tool), *command.arguments, "-Wl,--trace"]
    done = subprocess.run(argv, capture_output=True, check=False)
    if done.returncode:
        return None
    files = sorted({line.replace(work, _WORK) for line in os.fsdecode(done.stdout).splitlines()})
    with suppress(OSError, ValueError):
        library = content_of(output)
        if files and os.fsencode(work) not in library:
            store.put(result_key(files), {"library": library, "messages": done.stderr})
            store.put(key, {"files": json.dumps(files).encode()})
    return Outcome(0, done.stderr)


def _offered(command: Command) -> list[list[str]]:
    """The libraries in each folder that is searched: a new one can hide the one that was read."""
    exact = [name[1:] for name in command.values(flags.LIBRARY) if name.startswith(":")]
    first = command.values(flags.LIBRARY_FOLDER)
    last = [word[len("-Wl,-L") :] for word in command.arguments if word.startswith("-Wl,-L")]
    offered = []
    for folder in filter(os.path.isdir, [*first, *last, *os.environ.get("LIBRARY_PATH", "").split(":")]):
        names = [*exact, *sorted(name for name in os.listdir(folder) if name.startswith("lib"))]
        offered.append([name for name in names if os.path.isfile(os.path.join(folder, name))])
    return offered


def _digest(file: str) -> str:
    """A hash of what the linker uses from a file: a shared library's interface, or any other file's content."""
    interface = elf_sections(file, _INTERFACE)
    if interface:
        return key_of(*interface)
    content = content_of(file)
    if content.startswith(b"!<thin>"):
        raise ValueError("its members lie elsewhere")
    return key_of(content)
