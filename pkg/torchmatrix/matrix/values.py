"""The kinds of value in matrix.yaml: how each is read, and how it looks in the JSON Schema."""

import posixpath
import re
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, GetPydanticSchema, PlainValidator, WithJsonSchema

from torchmatrix.compat import old_code, versions
from torchmatrix.compat.arch import GpuCode
from torchmatrix.compat.spelling import read_archs
from torchmatrix.errors import closest
from torchmatrix.matrix.placeholders import check_placeholders
from torchmatrix.matrix.project import Project, read_project

T = TypeVar("T")

_HOST = r"[a-z0-9]+(?:[.-]+[a-z0-9]+)*(?::[0-9]+)?"
_PATH = r"(?:/[a-z0-9]+(?:[._-]+[a-z0-9]+)*)*"
_IMAGE = re.compile(
    rf"(?:{_HOST}/)?[a-z0-9]+(?:[._-]+[a-z0-9]+)*{_PATH}(?::\w[\w.-]{{0,127}})?(?:@sha256:[0-9a-f]{{64}})?", re.ASCII
)


def image_name(text: str) -> str:
    """The image's name with its registry, since Podman does not guess one. The tag keeps its letter case."""
    head, slash, last = text.strip().rpartition("/")
    name, colon, tag = last.partition(":")
    image = f"{head.lower()}{slash}{name.lower()}{colon}{tag}"
    if len(image) > 400 or not _IMAGE.fullmatch(image):
        raise ValueError(f"{text!r} is not an image name; write one like docker.io/OWNER/NAME:TAG")
    if slash and re.search(r"[.:]|^localhost$", image.partition("/")[0]):
        return image
    return f"docker.io/{image}" if slash else f"docker.io/library/{image}"


def _registry(text: str) -> str:
    registry = re.sub(r"^https?://", "", text.strip().lower()).rstrip("/")
    if len(registry) > 200 or not re.fullmatch(_HOST + _PATH, registry):
        raise ValueError(f"{text!r} is not a registry; write one like mirror.example.com:5000/hub")
    return registry


def _requirement(text: str) -> str:
    from packaging.requirements import InvalidRequirement, Requirement

    # `requirements.txt` is a valid name, and would be fetched from the index.
    if text.strip().lower().endswith(".txt"):
        raise ValueError(f"{text!r} is a file, which is not read; list its packages here, like [cython, scipy]")
    try:
        requirement = Requirement(text.strip())
    except InvalidRequirement:
        fix = "write one to a list item, quoted if it holds a comma, like [cython, 'numpy>=1.24,<2']"
        raise ValueError(f"{text!r} is not a requirement; {fix}") from None
    if requirement.url:
        raise ValueError(f"{requirement.name} is given by URL, which cannot be locked; name a version on an index")
    requirement.name = requirement.name.lower()
    return str(requirement)


def _debian_package(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9.+-]+(?:=[a-z0-9.+:~-]+)?", package := text.strip().lower()):
        raise ValueError(f"{text!r} is not a package name; write one like libsparsehash-dev, one to a list item")
    return package


def _variable(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text):
        raise ValueError(f"{text!r} is not a variable's name; use letters, digits and `_`")
    return text


def _inner_path(text: str) -> str:
    path = posixpath.normpath(text.strip().replace("\\", "/"))
    if path.startswith("/") or path.partition("/")[0] == "..":
        raise ValueError(f"{text!r} is outside the project; write a path from the project's top, like pkg/ops")
    return path


def _text(read: Callable[[str], object], *, lines: bool = False) -> PlainValidator:
    def validate(value: object) -> object:
        if isinstance(value, dict) and list(value.values()) == [None]:
            raise ValueError(f'YAML reads braces as a mapping; put the text in quotes: "{{{next(iter(value))}}}"')
        if not isinstance(value, str):
            found = "nothing" if value is None else "a list" if isinstance(value, list) else "a mapping"
            raise ValueError(f"expected one value, found {found}")
        if re.search(r"[\x00\ud800-\udfff]" if lines else r"[\x00-\x1f\x7f\x85\u2028\u2029]", value.strip()):
            raise ValueError(f"{value!r} holds a control character or a line break; remove it")
        return read(value)

    return PlainValidator(validate)


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _one_or_list(schema: Any, handler: Any) -> dict[str, Any]:
    listed = handler(schema)
    return {"anyOf": [listed["items"], listed]}


def _old_code_rule(text: str) -> str:
    if (name := text.strip().lower()) in old_code.rules():
        return name
    guess = closest(name, old_code.rules())
    raise ValueError(f"{text!r} is no rule for old code; write {guess or 'the name that the build printed'}")


_STRING = WithJsonSchema({"type": "string"})
_STRING_OR_NUMBER = WithJsonSchema({"type": ["string", "number"]})

Many = Annotated[tuple[T, ...], BeforeValidator(_as_list), GetPydanticSchema(get_pydantic_json_schema=_one_or_list)]
"""A list, which may also be written as a single value."""

Cuda = Annotated[str, _text(versions.cuda_version), _STRING_OR_NUMBER]
Torch = Annotated[str, _text(versions.torch_version), _STRING_OR_NUMBER]
Python = Annotated[str, _text(versions.python_version), _STRING_OR_NUMBER]
Archs = Annotated[GpuCode, _text(read_archs), _STRING_OR_NUMBER]
ProjectName = Annotated[Project, _text(read_project), _STRING]
ImageName = Annotated[str, _text(image_name), _STRING]
Registry = Annotated[str, _text(_registry), _STRING]
Requirement = Annotated[str, _text(_requirement), _STRING]
DebianPackage = Annotated[str, _text(_debian_package), _STRING]
Variable = Annotated[str, _text(_variable), _STRING]
VariableValue = Annotated[
    str, _text(check_placeholders, lines=True), WithJsonSchema({"type": ["string", "number", "boolean"]})
]
InnerPath = Annotated[str, _text(_inner_path), _STRING]
FilePath = Annotated[str, _text(lambda text: text.strip().replace("\\", "/")), _STRING]
Selector = Annotated[str, _text(lambda text: text.strip().lower()), _STRING]
Command = Annotated[str, _text(str.strip, lines=True), _STRING]
OldCodeRule = Annotated[str, _text(_old_code_rule), _STRING]
