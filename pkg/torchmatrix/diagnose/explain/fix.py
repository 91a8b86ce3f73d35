"""Fill a rule's fix with what the log shows."""

import re
from collections.abc import Iterable, Mapping

_FIELD = re.compile(r"\{(?P<name>\w+)(?::(?P<lead>[^{}|]*))?(?:\|(?P<fallback>[^{}]*))?\}")


def write_fix(sentences: Iterable[str], values: Mapping[str, str]) -> str:
    """`{name:lead|fallback}` is the lead and the value, else the fallback. With neither, the sentence is left out."""

    def fill(field: re.Match[str]) -> str:
        return (field["lead"] or "") + values[field["name"]] if field["name"] in values else field["fallback"]

    return " ".join(
        _FIELD.sub(fill, sentence)
        for sentence in sentences
        if all(field["name"] in values or field["fallback"] is not None for field in _FIELD.finditer(sentence))
    )
