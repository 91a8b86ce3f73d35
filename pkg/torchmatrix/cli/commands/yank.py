"""`torchmatrix yank`."""

from dataclasses import asdict
from typing import Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.output import print_json, print_table, warn
from torchmatrix.errors import BadInput


def yank(
    release: Annotated[str, typer.Argument(metavar="NAME==VERSION", help="With a label, only that build of it.")],
    to: options.Index,
    reason: Annotated[str | None, typer.Option("--reason", metavar="TEXT", help="What installers will say.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Offer the version again.")] = False,
    as_json: options.Json = False,
) -> None:
    """Make installers pass over a published version, unless it is pinned. Its files stay."""
    from torchmatrix.index.yank import Pin, set_yank

    if undo == (reason is not None):
        raise BadInput("give either --reason or --undo", 'Write `yank NAME==VERSION --to INDEX --reason "TEXT"`.')
    pin = Pin.parse(release)
    wheels = set_yank(options.index_store(to), pin, reason, warn)
    if undo and any(each.reason for each in wheels):
        warn(f"some stay yanked by {'their whole version' if pin.version.local else 'their label'}; undo that too")
    if as_json:
        print_json({"results": [asdict(each) | {"yanked": each.reason is not None} for each in wheels]})
    else:
        print_table([[each.wheel, f"yanked: {each.reason}" if each.reason else "offered"] for each in wheels])
