"""Regular expressions that know the plain text that each of their matches holds."""

import re
import string
from functools import cached_property

FLAGS = re.IGNORECASE | re.ASCII
DIGITS = string.digits.encode()
_TOKEN = re.compile(r"(\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|.)((?:[?*+]|\{\d*,?\d*\})\??)?", re.DOTALL)
_LETTERS_ONLY = bytes(byte if chr(byte) in string.ascii_lowercase else 32 for byte in range(256))


def required_text(expression: str) -> list[str]:
    """The runs of plain text, outside any group, that every match of the expression holds."""
    runs, depth = [""], 0
    for atom, repeat in _TOKEN.findall(expression):
        depth += (atom == "(") - (atom == ")")
        if atom == "|" and not depth:
            raise ValueError(f"write each alternative as an expression of its own: {expression}")
        plain = not atom[1].isalnum() if atom[0] == "\\" else atom[0] not in ".[()^$"
        if plain and not depth and not repeat and atom.isascii():
            runs[-1] += atom[-1].lower()
        else:
            runs.append("")
    return [run for run in runs if run]


def words(text: bytes) -> set[bytes]:
    return set(text.translate(_LETTERS_ONLY).split())


class Pattern:
    def __init__(self, expression: str) -> None:
        self.expression = expression
        self.runs = [run.encode() for run in required_text(expression)]
        self.anchor = max(self.runs, key=len, default=b"")
        if len(self.anchor) < 3:
            raise ValueError(f"needs three plain characters in a row, outside any group: {expression}")
        self.words = sorted(words(b" ".join(self.runs).translate(None, DIGITS)), key=len, reverse=True)

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.expression, FLAGS)
