"""The options of `install --from` that stand for the keys of a matrix."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from torchmatrix.cli import options
from torchmatrix.errors import BadInput, closest

if TYPE_CHECKING:
    from torchmatrix.matrix.settings import BuildSettings
    from torchmatrix.pipeline.installing.from_source import SourceRequest

_FLAGS = {"setup_args": "--setup-arg", "patches": "--patch"}
"""The option for each key of `build` whose option has a different name."""

_Many = list[str] | None


def _option(flag: str, value: str, text: str) -> Any:
    return typer.Option(flag, metavar=value, help=text)


@dataclass(frozen=True)
class BuildFlags:
    subdirectories: Annotated[_Many, _option("--subdirectory", "DIR", "Where in the project a package is.")] = None
    archs: options.Archs = None
    variables: Annotated[_Many, _option("--env", "NAME=VALUE", "A variable for the build.")] = None
    setup_args: Annotated[_Many, _option("--setup-arg", "OPTION", "One of setup.py's own, like --cuda_ext.")] = None
    patches: Annotated[_Many, _option("--patch", "FILE", "Apply this to a copy of the sources.")] = None
    requires: Annotated[_Many, _option("--requires", "PACKAGE", "A Python package that the build needs.")] = None
    apt: Annotated[_Many, _option("--apt", "PACKAGE", "An installed system package that the build uses.")] = None
    include: Annotated[_Many, _option("--include", "PATH", "Large data that the build needs.")] = None
    gcc: Annotated[int | None, _option("--gcc", "N", "The host compiler's major version.")] = None
    no_mend: Annotated[_Many, _option("--no-mend", "KIND", "Turn off one kind of mending, like archs.")] = None
    allow_changed_results: options.AllowChangedResults = False
    plain: options.Plain = False
    debug: Annotated[bool, typer.Option("--debug", help="Keep symbols and line numbers.")] = False
    editable: Annotated[
        bool, typer.Option("--editable", "-e", help="Build in place, so that the folder's own scripts run.")
    ] = False

    def requests(self, projects: list[str], jobs: int | None, timeout: float) -> "list[SourceRequest]":
        from torchmatrix.matrix.project import read_project
        from torchmatrix.pipeline.installing.from_source import SourceRequest

        if len(set(projects)) > 1 and (self.subdirectories or self.setup_args or self.patches):
            cause = "--subdirectory, --setup-arg and --patch belong to one project, and --from names several"
            raise BadInput(cause, "Run the command once for each project.")
        try:
            named = list(map(read_project, dict.fromkeys(projects)))
        except ValueError as error:
            raise BadInput(str(error), place="--from") from None
        folders = [Path(each).as_posix() for each in self.subdirectories or []]
        archs, settings = options.named_archs(self.archs), self._settings()
        return [
            SourceRequest(each, folders, archs, settings, jobs, self.plain, timeout, self.editable, self.debug)
            for each in named
        ]

    def _settings(self) -> "BuildSettings":
        from pydantic import ValidationError

        from torchmatrix.matrix.settings import BuildSettings, MendSettings

        kinds, off = MendSettings().kinds, self.no_mend or []
        known = [*kinds, *MendSettings().rules({})]
        for kind in off:
            if kind not in known:
                guess = closest(kind, known)
                fix = f"Did you mean {guess}?" if guess else f"Name a rule for old code, or one of {', '.join(kinds)}."
                raise BadInput(f"{kind!r} is no kind of mending", fix, place="--no-mend")
        mend = {kind: kind not in off for kind in kinds} | {"skip": [name for name in off if name not in kinds]}
        keys = {key: getattr(self, key) for key in ("setup_args", "patches", "requires", "apt", "include", "gcc")}
        keys |= {
            "env": options.named_variables(self.variables),
            "mend": mend,
            "allow_changed_results": self.allow_changed_results,
        }
        try:
            return BuildSettings.model_validate(keys)
        except ValidationError as error:
            key, text = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"]
            raise BadInput(text.removeprefix("Value error, "), place=_FLAGS.get(key, f"--{key}")) from None
