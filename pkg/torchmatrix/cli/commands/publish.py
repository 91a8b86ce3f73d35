"""`torchmatrix publish`."""

from dataclasses import asdict, replace
from typing import Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.output import error_fields, note, print_error, print_json, print_table, warn
from torchmatrix.errors import BadInput


def publish(
    to: Annotated[str, typer.Option("--to", metavar="DIR|s3://BUCKET/PREFIX", help="Where the index is kept.")],
    selectors: Annotated[
        list[str] | None, typer.Argument(metavar="[SEL]...", help="Ids, prefixes or globs. Default: all in dist/.")
    ] = None,
    files_to: Annotated[
        str | None, typer.Option("--files-to", metavar="github:OWNER/REPO@TAG", help="Put the wheel files there.")
    ] = None,
    only_passed: Annotated[bool, typer.Option("--only-passed", help="Leave out wheels with no passing test.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check everything, and write nothing.")] = False,
    out: options.Out = options.DIST,
    as_json: options.Json = False,
) -> None:
    """Add the wheels in dist/ to a static index. Nothing that is published is ever changed."""
    from torchmatrix.blobs.choice import open_store
    from torchmatrix.index.github import Release
    from torchmatrix.index.offers import wheels_in
    from torchmatrix.index.publish import Outcome, Publisher

    def tell(outcome: Outcome) -> None:
        if outcome.error:
            print_error(outcome.error, outcome.wheel)
        elif outcome.status == "published" and not dry_run:
            note(f"uploaded {outcome.wheel}")

    wheels = wheels_in(out, selectors or [])
    try:
        store = open_store(to)
    except BadInput as error:
        error.place = "--to"
        raise
    publisher = Publisher(store, Release(files_to) if files_to else None, only_passed, dry_run, warn)
    for log in sorted(out.glob("*/*/build.failed.log")):
        warn(f"the last build in {log.parent} failed")
    outcomes = publisher.publish(list(wheels.values()), tell)
    if as_json:
        results = [asdict(replace(each, error=None)) | {"error": error_fields(each.error)} for each in outcomes]
        print_json({"dry_run": dry_run, "results": results})
    else:
        statuses = {"published": "would be published"} if dry_run else {}
        print_table([[each.wheel, statuses.get(each.status, each.status), each.note] for each in outcomes])
    if is_empty := all(each.status == "skipped" for each in outcomes):
        note("error: no wheel has passed its tests\n  Run `torchmatrix test`, on a GPU if the tests need one.")
    raise typer.Exit(max((each.error.exit_code for each in outcomes if each.error), default=int(is_empty)))
