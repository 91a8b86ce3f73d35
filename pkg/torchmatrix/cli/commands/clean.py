"""`torchmatrix clean`."""

from dataclasses import asdict
from typing import Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.output import print_json, print_table


def clean(
    everything: Annotated[bool, typer.Option("--all", help="Downloads and the compiler cache too.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show.")] = False,
    as_json: options.Json = False,
) -> None:
    """Show the disk that torchmatrix uses, and remove its environments and images. Wheels stay."""
    from torchmatrix.host.cache import cache_root
    from torchmatrix.pipeline import clean as cleaning

    usage = cleaning.clean(everything=everything, dry_run=dry_run)
    if as_json:
        print_json({"cache": cache_root(), "usage": list(map(asdict, usage))})
        return
    print(f"The cache is {cache_root()}")
    print_table([[item.name, f"{item.bytes / 1e9:6.2f} GB", "removed" if item.removed else "kept"] for item in usage])
    if not everything and not dry_run:
        print("`torchmatrix clean --all` removes the rest.")
