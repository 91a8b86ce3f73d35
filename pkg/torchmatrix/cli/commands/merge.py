"""`torchmatrix merge`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.output import print_json, print_table, warn
from torchmatrix.errors import BadInput


def merge(
    to: Annotated[Path, typer.Option("--to", metavar="DIR", help="Where to put the merged wheels.")],
    selectors: Annotated[
        list[str] | None, typer.Argument(metavar="[SEL]...", help="Ids, prefixes or globs. Default: all in dist/.")
    ] = None,
    out: options.Out = options.DIST,
    as_json: options.Json = False,
) -> None:
    """Join the builds in dist/ into wheels for PyPI, which choose a build by the torch that is installed."""
    from torchmatrix.pipeline.merge import merge as merge_builds
    from torchmatrix.records.build import FAILED_LOG

    warnings = [f"the last build in {log.parent} failed" for log in sorted(out.glob(f"*/*/{FAILED_LOG}"))]
    if to.exists() and not to.is_dir():
        raise BadInput(f"{to} is a file", "Name a folder, like dist/pypi.", place="--to")
    try:
        made = merge_builds(out, selectors or [], to, warnings.append)
    finally:
        for warning in warnings:
            warn(warning)
    if as_json:
        print_json({"results": list(map(asdict, made)), "warnings": warnings})
    else:
        rows = [[str(each.wheel), f"{each.size / (1 << 20):.1f} MiB", " ".join(each.builds)] for each in made]
        print_table([["wheel", "size", "builds"], *rows])
