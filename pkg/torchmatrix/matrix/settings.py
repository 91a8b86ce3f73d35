"""The keys of matrix.yaml."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from torchmatrix.compat.old_code import Rule, rules
from torchmatrix.errors import BadInput, closest
from torchmatrix.matrix import values
from torchmatrix.matrix.document import Document, Key
from torchmatrix.matrix.project import LocalProject, read_project
from torchmatrix.matrix.values import Many

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

FORMAT_VERSION = 1
_SHAPES = {
    "combinations": 'a mapping like {cuda: "12.4", torch: "2.6.0"}',
    "build.gcc": "the major version alone, like 11",
    "build.mend": "a mapping like {march: false}",
    "test": "a mapping like {command: pytest tests, requires: [pytest], sources: [tests]}",
}


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _blank_means_default(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        optional = {name for name, field in cls.model_fields.items() if not field.is_required()}
        return {key: value for key, value in data.items() if value is not None or key not in optional}


class Entry(_Section):
    """One or more combinations: lists multiply."""

    cuda: Many[values.Cuda] = Field(min_length=1, description="CUDA version, like 12.4.")
    torch: Many[values.Torch] = Field(min_length=1, description="torch version, like 2.6.0.")
    python: Many[values.Python] = Field(default=(), description="Python version. Default: the official image's.")
    archs: Many[values.Archs] = Field(default=(), description="Exactly these archs, in place of the top-level ones.")
    image: values.ImageName | None = Field(
        default=None, description="A base image with that nvcc, torch and first Python."
    )


class MendSettings(_Section):
    """What a build puts right. Each can be turned off."""

    std: bool = Field(default=True, description="Raise a -std= that is below what torch's headers need.")
    archs: bool = Field(default=True, description="Replace a hard-coded -arch or -gencode with the planned archs.")
    march: bool = Field(default=True, description="Drop -march=native.")
    system_include: bool = Field(default=True, description="Keep /usr/include behind the toolchain's headers.")
    relative_include: bool = Field(default=True, description="Look for a relative -I folder from setup.py's too.")
    cuda_path: bool = Field(default=True, description="Point /usr/local/cuda at the combination's toolkit.")
    compiler: bool = Field(default=True, description="Replace a gcc that setup.py puts in CC or CXX.")
    gpu: bool = Field(default=True, description="Set FORCE_CUDA, and tell setup.py that there is a GPU.")
    torch_check: bool = Field(default=True, description="Explain an import that fails because torch was changed.")
    old_code: bool = Field(default=True, description="Supply what torch, CUDA and the build tools have removed.")
    skip: Many[values.OldCodeRule] = Field(default=(), description="Rules for old code to leave out, like at-check.")

    @property
    def kinds(self) -> list[str]:
        """The kinds of mending that are on."""
        return [kind for kind, value in self if value is True]

    def rules(self, versions: Mapping[str, str]) -> dict[str, Rule]:
        """The rules that may mend old code under these versions."""
        mending = {name: rule for name, rule in rules().items() if self.old_code and rule.mend}
        return {name: rule for name, rule in mending.items() if name not in self.skip and rule.applies(versions)}


class BuildSettings(_Section):
    """How the project is built."""

    requires: Many[values.Requirement] = Field(default=(), description="Python packages that the build needs.")
    apt: Many[values.DebianPackage] = Field(default=(), description="System packages that the build needs.")
    env: dict[values.Variable, values.VariableValue] = Field(default={}, description="Variables for the build.")
    setup_args: Many[values.VariableValue] = Field(default=(), description="setup.py's own options, like --cuda_ext.")
    patches: Many[values.FilePath] = Field(
        default=(), description="Patch files, applied in order to a copy of the sources."
    )
    include: Many[values.InnerPath] = Field(
        default=(), description="Large files and folders of data that the build needs. Others are left out."
    )
    network: bool = Field(default=False, description="Let containers reach the network while they compile.")
    number: int = Field(default=0, ge=0, lt=10**9, description="The wheel's build tag, to publish a version again.")
    gcc: int | None = Field(
        default=None, description="The host compiler's major version. Default: the oldest that suits."
    )
    allow_changed_results: bool = Field(
        default=False, description="Go on where old code cannot keep its meaning, so that its results may change."
    )
    mend: MendSettings = MendSettings()

    def allowing(self, *, changed_results: bool) -> "BuildSettings":
        """With what a command's flag allows beside what the matrix does."""
        return self.model_copy(update={"allow_changed_results": self.allow_changed_results or changed_results})


class TestSettings(_Section):
    """How the installed wheel is tested."""

    command: values.Command = Field(default="", description="A shell command. Default: no tests.")
    requires: Many[values.Requirement] = Field(default=(), description="Python packages that the tests need.")
    sources: Many[values.InnerPath] = Field(
        default=(), description="Files and folders of the project that the tests need."
    )


class Settings(_Section):
    """The CUDA, torch and GPU combinations that torchmatrix builds a project for."""

    model_config = ConfigDict(title="matrix.yaml")

    version: int = Field(default=FORMAT_VERSION, description="The version of this format.")
    project: values.ProjectName = Field(
        default_factory=lambda: LocalProject("."), description="A folder, an sdist, pypi:NAME==VERSION or git+URL@REF."
    )
    subdirectory: Many[values.InnerPath] = Field(
        default=(".",), min_length=1, description="Where each package's setup is."
    )
    registry: values.Registry | None = Field(
        default=None, description="A mirror of the official images, for docker.io."
    )
    archs: Many[values.Archs] = Field(
        default=(), description="The archs wished for. Each combination keeps those it can."
    )
    combinations: Many[Entry] = Field(min_length=1)
    exclude: Many[values.Selector] = Field(default=(), description="Selectors of combinations to leave out.")
    default: Many[values.Selector] = Field(
        default=(), description="What a command without a selector takes. Default: all."
    )
    build: BuildSettings = BuildSettings()
    test: TestSettings = TestSettings()

    @model_validator(mode="before")
    @classmethod
    def _subdirectory_of_url(cls, data: object) -> object:
        if isinstance(data, dict) and data.get("subdirectory") is None:
            # A fault in `project` is reported for that key.
            with suppress(ValueError):
                if folder := getattr(read_project(str(data.get("project"))), "subdirectory", ""):
                    return {**data, "subdirectory": folder}
        return data

    @field_validator("version")
    @classmethod
    def _known_version(cls, version: int) -> int:
        if version != FORMAT_VERSION:
            raise ValueError(f"this torchmatrix reads format {FORMAT_VERSION}; write that, or upgrade torchmatrix")
        return version

    @field_validator("subdirectory")
    @classmethod
    def _no_repeats(cls, paths: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(paths))


def read_settings(document: Document) -> Settings:
    content = document.content
    if not isinstance(content, dict):
        fix = 'The least that works is:\ncombinations:\n  - {cuda: "12.4", torch: "2.6.0"}'
        raise BadInput("the file holds no keys", fix, place=document.place())
    try:
        return Settings.model_validate(content)
    except ValidationError as error:
        # Report a wrong version first, since it explains unknown keys, and a mistyped key before a missing one.
        first = min(error.errors(), key=lambda item: (item["loc"] != ("version",), item["type"] != "extra_forbidden"))
        raise _explain(first, document) from error


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Settings.model_json_schema()}


def _explain(error: "ErrorDetails", document: Document) -> BadInput:
    keys = tuple(key for key in error["loc"] if key != "[key]")
    name = ".".join(key for key in keys if isinstance(key, str))
    place = document.place(*keys)
    if error["type"] == "extra_forbidden":
        return _unknown_key(keys, place, has_value=error["input"] is not None)
    if error["type"] == "missing":
        example = {"cuda": '"12.4"', "torch": '"2.6.0"'}.get(str(keys[-1]), '[{cuda: "12.4", torch: "2.6.0"}]')
        return BadInput(f"`{keys[-1]}` is missing", f"Add it, like this: {keys[-1]}: {example}", place=place)
    if error["type"] == "value_error":
        cause, _, fix = str(error["ctx"]["error"]).rpartition("; ")
        if not cause:
            return BadInput(f"{name}: {fix}", "Write a single value there.", place=place)
        return BadInput(f"{name}: {cause}", fix[0].upper() + fix[1:] + ".", place=place)
    if error["type"] == "too_short":
        return BadInput(f"{name} is empty", "Give it at least one value.", place=place)
    if name == "combinations" and error["input"] is None:
        return BadInput("a combination is missing here", f"Write {_SHAPES[name]}.", place=place)
    if error["type"] == "model_type" and (joined := re.match(r"(\w+):(\S+)", str(error["input"]))):
        fix = f"Put a space after the colon: `{joined[1]}: {joined[2]}`."
        return BadInput(f"`{joined[0]}` is read as text, not as a key", fix, place=place)
    expected = {"bool": "true or false", "model": "a mapping of `key: value`", "dict": "a mapping of `NAME: value`"}
    wanted = _SHAPES.get(name) or expected.get(error["type"].partition("_")[0], "a whole number from 0 to 999999999")
    return BadInput(f"{name} cannot be {error['input']!r:.60}", f"Write {wanted}.", place=place)


def _unknown_key(keys: tuple[Key, ...], place: str, *, has_value: bool) -> BadInput:
    section: type[BaseModel] = Settings
    for key in keys[:-1]:
        if isinstance(key, str):
            annotation: Any = section.model_fields[key].annotation
            section = (get_args(annotation) or (annotation,))[0]
    key, known = str(keys[-1]), list(section.model_fields)
    homes: dict[str, type[BaseModel]] = {
        "at the top": Settings,
        "on a combination": Entry,
        "under `build`": BuildSettings,
        "under `build.mend`": MendSettings,
        "under `test`": TestSettings,
    }
    if ":" in key:
        fix = f"Put a space after the colon: `{key.replace(':', ': ', 1)}`."
    elif elsewhere := [home for home, model in homes.items() if key in model.model_fields]:
        fix = f"It belongs {' or '.join(elsewhere)}; check its indentation."
    elif not has_value and re.search(r"[0-9]", key):
        fix = f"If it is one more value of the key before it, put them in brackets: [..., {key}]."
    elif guess := closest(key, known):
        fix = f"Did you mean `{guess}`?"
    else:
        fix = f"The keys here are {', '.join(known)}."
    return BadInput(f"unknown key `{key}`", fix, place=place)
