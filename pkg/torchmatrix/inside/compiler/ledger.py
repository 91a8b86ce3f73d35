"""What the wrappers of one build tell each other and the build: one small file for each thing done."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass
from typing import Container, TypeVar

from ..shared.building import Mending
from ..shared.messages import Message, read_message, write_message

M = TypeVar("M", bound=Message)


@dataclass(frozen=True)
class ArchRequest(Message):
    """The archs that one command asked for."""

    asked: list[int]
    overruled: bool
    refusal: str


class Ledger:
    def __init__(self, toolchain_folder: str) -> None:
        self._folder = os.path.join(toolchain_folder, "ledger")
        os.makedirs(self._folder, exist_ok=True)

    def add(self, record: Message) -> None:
        name = os.path.join(self._folder, f"{time.time_ns()}-{os.getpid()}.{type(record).__name__}")
        write_message(name + ".partial", record)
        os.rename(name + ".partial", name)

    def read(self, kind: type[M]) -> list[M]:
        """Oldest first."""
        return list(self.read_new(kind, ()).values())

    def read_new(self, kind: type[M], known: Container[str]) -> dict[str, M]:
        """By the name of its file, each record that is not yet `known`."""
        names = (name for name in sorted(os.listdir(self._folder)) if name.endswith("." + kind.__name__))
        return {name: read_message(os.path.join(self._folder, name)) for name in names if name not in known}

    def adjust(self, kind: str, note: str, file: str = "") -> None:
        self.add(Mending(kind, note, file))

    def archs_differ_by_file(self) -> bool:
        """Whether archs were replaced although the project gives different files different ones."""
        requests = self.read(ArchRequest)
        return any(each.overruled for each in requests) and len({tuple(each.asked) for each in requests}) > 1
