"""Catch a single-valued option that was given several values. The parser would silently keep the last one."""

from copy import copy
from typing import Any

from typer.core import TyperCommand, TyperOption

from torchmatrix.cli.output import warn


class CommandThatChecksRepeats(TyperCommand):
    """The last value counts, since scripts override options that way, and a warning says so."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        arguments = list(args)
        rest = super().parse_args(ctx, args)
        params: list[Any] = list(map(copy, self.params))
        single = [each for each in params if isinstance(each, TyperOption) and not (each.multiple or each.is_flag)]
        for option in single:
            option.multiple = True
        given, _, _ = TyperCommand(self.name, params=params).make_parser(ctx).parse_args(arguments)
        for option in single:
            values = given.get(option.name or "")
            # The values are not shown, since an address may hold a login.
            if isinstance(values, list) and len(set(values)) > 1:
                warn(f"{option.opts[0]} takes one value, and was given {len(values)}; only the last counts")
        return rest
