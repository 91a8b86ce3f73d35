"""What a piece of code can refer to, as keys that declarations wait for.

| Key | Means |
|---|---|
| `name` | it is spelled in some way, which is enough to reach a class's member |
| `space::name` | it is looked up in a namespace of that name; `::name` at the top, `*::name` anywhere |
| `name(` | it is called unqualified, so the namespaces of the arguments are searched too |
| `>space` | such a namespace is entered: it qualifies a name, or code in it stays |
| `space::` | code in such a namespace stays, so its operators and functions may be found through a type |
| `virtual name` | a virtual function of that name stays |
| `=name` | a class or enum of that name stays |
"""

from __future__ import annotations

import re
from typing import AbstractSet, Iterator

from .tokens import KEYWORDS, WORD

ANYWHERE = ("*",)

_NAME = rf"(?:template\s+)?{WORD.pattern}"
MENTION = re.compile(rf"(?:(?:\.+|->|::)\s*)?{_NAME}(?:\s*::\s*{_NAME})*(?:\s*[(<])?", re.A)


class Mentions:
    def __init__(self, namespaces: AbstractSet[str]) -> None:
        self._namespaces = namespaces
        self._known: dict[tuple[str, ...], dict[str, list[str]]] = {}

    def keys(self, code: str, spaces: tuple[str, ...]) -> set[str]:
        """The keys that the code mentions.

        `spaces` are the namespaces around it, or `ANYWHERE` if it may look in others.
        """
        if "namespace" in code and re.search(r"\bnamespace\b", code):
            words = WORD.findall(code)
            return {key for word in words for key in (word, f"*::{word}", f"{word}(", f"{word}::", f">{word}")}
        known = self._known.setdefault(spaces, {})
        keys: set[str] = set()
        for mention in set(MENTION.findall(code)):
            if mention not in known:
                known[mention] = list(self._keys_of(mention, spaces))
            keys.update(known[mention])
        return keys

    def _keys_of(self, mention: str, spaces: tuple[str, ...]) -> Iterator[str]:
        words = [word for word in WORD.findall(mention) if word != "template"]
        yield from words
        for before, word in zip(words, words[1:]):
            # After a keyword, `::` means the global namespace.
            yield f"{before if before in self._namespaces else ''}::{word}"
            yield f">{before}"
            if word == "operator":
                yield f"{before}::"
        if not words or words[0] in KEYWORDS:
            return
        is_member = mention[0] == "." and mention[1] != "."
        if mention[0] == ":":
            yield f"::{words[0]}"
        elif not is_member or len(words) > 1 or mention[-1] == "<":
            # `->` also starts a return type, and what follows a dot can be a base class.
            yield from (f"{space}::{words[0]}" for space in ("", *spaces))
            if len(words) == 1 and mention[-1] in "(<" and mention[0] != "-" and not is_member:
                yield f"{words[0]}("
