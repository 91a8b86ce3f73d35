"""The options of `build` that make it a development build."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.errors import BadInput

if TYPE_CHECKING:
    from torchmatrix.matrix.combination import Combination
    from torchmatrix.matrix.matrix import Matrix


@dataclass(frozen=True)
class DevelopmentFlags:
    archs: Annotated[
        list[str] | None, typer.Option("--arch", metavar="ARCH", help="Compile for these alone, into dist/dev.")
    ] = None
    variables: Annotated[
        list[str] | None, typer.Option("--env", metavar="NAME=VALUE", help="Build with this variable, into dist/dev.")
    ] = None
    debug: Annotated[bool, typer.Option("--debug", help="Keep symbols and line numbers; into dist/debug.")] = False

    @property
    def are_given(self) -> bool:
        return bool(self.archs or self.variables or self.debug)

    def folder_in(self, out: Path) -> Path:
        """One level deeper than `publish` looks."""
        return out / ("debug" if self.debug else "dev") if self.are_given else out

    def applied(self, matrix: "Matrix", chosen: "list[Combination]") -> "tuple[Matrix, list[Combination]]":
        from pydantic import ValidationError

        named = options.named_archs(self.archs)
        chosen = [each.with_archs(named) for each in chosen] if named else chosen
        try:
            return matrix.with_changes(chosen, options.named_variables(self.variables)), chosen
        except ValidationError as error:
            raise BadInput(error.errors()[0]["msg"].removeprefix("Value error, "), place="--env") from None
