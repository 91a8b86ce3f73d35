"""Stands in for git. A build gets a checkout's files without its history, and scripts ask git for their version."""

from __future__ import annotations

import os
import re
import shutil
import sys
from typing import Sequence

from .attempt import Attempt, ledger_of

_SHORT = 7


def main(attempt: Attempt, work: str, *arguments: str) -> int:
    words, folder = list(arguments), os.getcwd()
    while len(words) > 1 and words[0] in ("-C", "-c"):
        folder = os.path.join(folder, words[1]) if words[0] == "-C" else folder
        del words[:2]
    source = os.path.realpath(os.path.join(work, "source"))
    said = answer(words, attempt.package.history or "", source) if _is_of_checkout(folder, source) else None
    if said is not None:
        note = f"the project ran `git {words[0]}`, and was answered for its checkout"
        ledger_of(work).adjust("git", note)
        sys.stdout.write(said and said + "\n")
        return 0
    real = shutil.which("git", path=attempt.system_path)
    if real:
        os.execv(real, [real, *arguments])
    print(f"fatal: torchmatrix's stand-in for git cannot answer `{' '.join(arguments)}`", file=sys.stderr)
    return 128


def answer(words: Sequence[str], history: str, top: str) -> str | None:
    """`history` is what `git describe --tags --long --always --abbrev=40` said. None where that does not tell."""
    commit = history[-40:]
    tag, _, distance = history[:-42].rpartition("-")
    name, text = "".join(words[:1]), " ".join(words[1:])
    operands = [word for word in words[1:] if not word.startswith("-")]
    asked = re.search(r"--(?:short|abbrev)=([0-9]+)", text)
    length = int(asked.group(1)) if asked else _SHORT
    if name == "rev-parse":
        if "--abbrev-ref" in words:
            return "HEAD"
        if operands == ["HEAD"]:
            return commit[:length] if "--short" in text else commit
        return {"--show-toplevel": top, "--is-inside-work-tree": "true"}.get(text)
    if name == "describe":
        if not tag:
            return commit[:length] if "--always" in words else None
        if length == 0 or (distance == "0" and "--long" not in words):
            return tag
        return None if "--exact-match" in words else f"{tag}-{distance}-g{commit[:length]}"
    if name in ("log", "show"):
        form = re.search(r"--(?:pretty|format)=(?:t?format:)?(\W?%[Hh]\W?)(?: |$)", text)
        return form.group(1).replace("%H", commit).replace("%h", commit[:length]) if form else None
    # The submodules came with the sources.
    return "" if name == "submodule" and operands[:1] in (["update"], ["init"], ["sync"]) else None


def _is_of_checkout(folder: str, source: str) -> bool:
    """Not so in a repository that the build has cloned for itself."""
    folder = os.path.realpath(folder)
    while folder.startswith(source + "/") and not os.path.exists(os.path.join(folder, ".git")):
        folder = os.path.dirname(folder)
    return folder == source
