"""The JSON files that users keep: each carries the version of its format, and is written whole or not at all."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from torchmatrix.errors import BadInput
from torchmatrix.files.atomic import write_whole


class Record(BaseModel):
    """The base of stored records. Unknown fields are kept, so an older release can update a newer one's file."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)


R = TypeVar("R", bound=Record)


def read_record(path: Path, kind: type[R], fix: str) -> R:
    return _validate(path, _load(path, fix), kind, fix)


def parse_record(data: bytes, place: str, kind: type[R], fix: str) -> R:
    """For a record that is not in a file of this machine."""
    return _validate(place, _parse(data, place, fix), kind, fix)


def read_records(path: Path, kind: type[R], fix: str) -> list[R]:
    items = _load(path, fix)
    if not isinstance(items, list):
        raise BadInput("the file is damaged: it is not a list", fix, place=str(path))
    return [_validate(path, item, kind, fix) for item in items]


def write_record(path: Path, content: Record | list[R]) -> None:
    data = (
        content.model_dump(mode="json")
        if isinstance(content, Record)
        else [item.model_dump(mode="json") for item in content]
    )
    write_whole(path, (json.dumps(data, indent=2) + "\n").encode())


def _load(path: Path, fix: str) -> object:
    try:
        return _parse(path.read_bytes(), str(path), fix)
    except OSError as error:
        raise BadInput(f"cannot read it: {error.strerror}", fix, place=str(path)) from error


def _parse(data: bytes, place: str, fix: str) -> object:
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"the file is damaged: {error}", fix, place=place) from error


def _validate(path: Path | str, data: object, kind: type[R], fix: str) -> R:
    readable = kind.model_fields["version"].default
    if isinstance(data, dict) and isinstance(version := data.get("version"), int) and version > readable:
        cause = f"it has format {version}, and this torchmatrix reads up to {readable}"
        raise BadInput(cause, "Upgrade torchmatrix.", place=str(path))
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"the file is damaged: {'.'.join(map(str, first['loc'])) or 'its top'}: {first['msg']}"
        raise BadInput(cause, fix, place=str(path)) from error
