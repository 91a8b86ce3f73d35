"""The schema of the files in data/. docs/explain.md says what each key means."""

import re
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, PlainValidator, model_validator

from torchmatrix.compat import facts, old_code
from torchmatrix.diagnose.explain.pattern import FLAGS, Pattern

# Where one line shows two causes, the earlier file wins, and within a file the earlier cause.
_FILES = ("reading", "toolchain", "source", "packaging", "loading", "gpu")
_FORMS = {"header": "missing_header", "identifier": "undeclared", "module": "missing_module"}

Patterns = tuple[Annotated[Pattern, PlainValidator(Pattern)], ...]
Regex = Annotated[re.Pattern[str], PlainValidator(lambda text: re.compile(text, FLAGS | re.MULTILINE))]
Name = Annotated[re.Pattern[str], PlainValidator(lambda text: re.compile(text, re.ASCII | re.VERBOSE))]


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Sign(_Strict):
    match: Patterns = ()
    form: str | None = None
    name: Name | None = None
    also: Regex | None = None
    but_not: Regex | None = None
    near: Regex | None = None
    not_near: Regex | None = None
    needs: frozenset[str] = frozenset()
    unless: frozenset[str] = frozenset()
    weight: Literal["cause", "symptom", "hint"] = "cause"
    in_warnings: bool = False
    min_arch: int | None = None
    values: dict[str, str] = Field(default_factory=dict)
    fix: tuple[str, ...] = ()
    is_mended: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_system_headers(cls, data: dict[str, Any]) -> dict[str, Any]:
        """The name `system` stands for any header in the table of system libraries."""
        starts = "|".join(map(re.escape, facts.system_headers()))
        return data | {"name": f"(?:{starts}).*"} if data.get("name") == "system" else data

    @model_validator(mode="before")
    @classmethod
    def _with_removed_api(cls, data: dict[str, Any]) -> dict[str, Any]:
        """Expand a sign's `removed` key into the form, name and values of that row of the table of removed APIs."""
        if "removed" not in data:
            return data
        row = old_code.rules()[data["removed"]]
        values = {"of": row.of, "last": row.last, "port": row.port, "api": row.api}
        # The forms capture a name without its namespace.
        named = {"form": _FORMS[row.kind], "name": re.sub(r"\w+::", "", row.name)} if row.kind else {}
        own = {"values": {key: value for key, value in values.items() if value}, "is_mended": bool(row.mend)}
        return named | own | {key: value for key, value in data.items() if key != "removed"}


class Cause(_Strict):
    signs: tuple[Sign, ...]
    fix: tuple[str, ...]
    yields_to: frozenset[str] = frozenset()
    is_mended: bool = False
    leads_to: Regex | None = None


class Rules(_Strict):
    version: Literal[1]
    forms: dict[str, Patterns]
    quotation: Regex
    warning: Regex
    success: Patterns
    errors: dict[Literal["compiler", "other", "summary"], Sign]
    context: dict[str, Patterns]
    causes: dict[str, Cause]

    def patterns(self, sign: Sign) -> tuple[Pattern, ...]:
        return sign.match + (self.forms[sign.form] if sign.form else ())

    @model_validator(mode="after")
    def _references_exist(self) -> "Rules":
        """Refuse a reference to an undefined name, because a misspelling would silently switch a rule off."""
        for name, cause in self.causes.items():
            unknown = set(cause.yields_to) - self.causes.keys()
            for sign in cause.signs:
                unknown |= (sign.needs | sign.unless) - self.context.keys()
                if sign.form and sign.form not in self.forms:
                    unknown.add(sign.form)
            if unknown:
                raise ValueError(f"{name} refers to {', '.join(sorted(unknown))}, which nothing defines")
        return self


@cache
def bundled_rules() -> Rules:
    merged: dict[str, Any] = {"causes": {}}
    for name in _FILES:
        text = (files("torchmatrix.diagnose.explain") / "data" / f"{name}.yaml").read_text(encoding="utf-8")
        document = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        merged["causes"] |= document.pop("causes", {})
        merged |= document
    return Rules.model_validate(merged)
