"""Regular expressions together with the literal text that every match must hold, which is quick to search for."""

import re
import string
from functools import cached_property

FLAGS = re.IGNORECASE | re.ASCII
_DIGITS = string.digits.encode()
_LOWER = bytes(range(256)).lower()
_TOKEN = re.compile(r"(\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|.)((?:[?*+]|\{\d*,?\d*\})\??)?", re.DOTALL)
_PLAIN_GROUP = re.compile(r"(?<!\\)\(\?:")
_LETTERS_ONLY = bytes(byte if chr(byte) in string.ascii_lowercase else 32 for byte in range(256))


def required_text(expression: str) -> tuple[list[str], list[list[str]]]:
    """The literal text in every match: strings that must all occur, and lists of which one string must occur."""
    runs, choices, depth = [""], [], 0
    group: list[str] = []
    for atom, repeat in _TOKEN.findall(_PLAIN_GROUP.sub("(", expression)):
        depth -= atom == ")"
        if atom == "|" and not depth:
            raise ValueError(f"write each alternative as an expression of its own: {expression}")
        if depth == 1 and atom == "|":
            group.append("")
        elif depth:
            group[-1] += atom + repeat
        elif atom == "(":
            # `(?` opens a lookaround, a named group or flags. An empty option means that no text is required.
            group = ["", ""] if repeat else [""]
        elif atom == ")" and not repeat and all(group):
            choices.append([max(required_text(option)[0], key=len, default="") for option in group])
        plain = not atom[1].isalnum() if atom[0] == "\\" else atom[0] not in ".[()^$"
        if plain and not depth and not repeat and atom.isascii():
            runs[-1] += atom[-1].lower()
        else:
            runs.append("")
        depth += atom == "("
    return [run for run in runs if run], choices


def shape(text: bytes) -> bytes:
    """The text in lower case without its digits, so that lines which differ by a counter or a time are equal."""
    return text.translate(_LOWER, _DIGITS)


def words(text: bytes) -> list[bytes]:
    return text.translate(_LETTERS_ONLY).split()


class Pattern:
    def __init__(self, expression: str) -> None:
        self.expression = expression
        runs, choices = required_text(expression)
        self.runs = [run.encode() for run in runs]
        self.choices = [[shape(option.encode()) for option in choice] for choice in choices]
        self.anchor = max(self.runs, key=len, default=b"")
        if len(self.anchor) < 3:
            raise ValueError(f"needs three plain characters in a row, outside any group: {expression}")
        self.shapes = sorted(map(shape, self.runs), key=len, reverse=True)
        self.fragments = sorted(words(b" ".join(self.shapes)), key=len, reverse=True)
        # A word at the edge of a run may be part of a longer one in the log.
        self.whole_words = {word for run in self.shapes for word in words(b"x%sx" % run)[1:-1]}

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.expression, FLAGS)
