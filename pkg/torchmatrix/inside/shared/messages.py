"""The dataclasses that cross between the host and an environment, and their form as JSON."""

from __future__ import annotations

import json
from typing import Any, ClassVar, Generic, TypeVar

ResultT = TypeVar("ResultT")

_TYPE = "__type__"
_KINDS: dict[str, type[Message]] = {}


class Message:
    """The base of a dataclass whose fields are JSON values or other messages.

    Each is written with the name of its class, because Python 3.7 cannot evaluate the fields' annotations.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _KINDS[cls.__name__] = cls


class Request(Message, Generic[ResultT]):
    """What one step is to do. The step is the function `main(request, work)` of `module`, and it returns the result.

    A result of type `int` is the step's exit code.
    """

    module: ClassVar[str]


def write_message(path: str, message: object) -> None:
    with open(path, "w", encoding="utf-8") as file:
        json.dump(message, file, default=lambda each: {_TYPE: type(each).__name__, **vars(each)})


def read_message(path: str) -> Any:
    """Read a message from a JSON file. The modules that define its classes must have been imported."""
    with open(path, encoding="utf-8") as file:
        return json.load(file, object_hook=lambda each: _KINDS[each.pop(_TYPE)](**each) if _TYPE in each else each)


def result_file(request_file: str) -> str:
    return request_file + ".result"
