"""`torchmatrix publish`."""

from dataclasses import asdict, replace
from typing import Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.output import error_fields, note, print_error, print_json, print_table, warn
from torchmatrix.errors import CheckFailed


def publish(
    to: options.Index,
    selectors: Annotated[
        list[str] | None, typer.Argument(metavar="[SEL]...", help="Ids, prefixes or globs. Default: all in dist/.")
    ] = None,
    files_to: Annotated[
        str | None, typer.Option("--files-to", metavar="github:OWNER/REPO@TAG", help="Put the wheel files there.")
    ] = None,
    only_passed: Annotated[bool, typer.Option("--only-passed", help="Leave out wheels with no passing test.")] = False,
    all_or_nothing: Annotated[
        bool, typer.Option("--all-or-nothing", help="Publish no wheel if any is left out or failed to build.")
    ] = False,
    tag: Annotated[
        str | None, typer.Option("--tag", metavar="TAG", help="Publish nothing unless this names the wheels' version.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check everything, and write nothing.")] = False,
    out: options.Out = options.DIST,
    as_json: options.Json = False,
) -> None:
    """Add the wheels in dist/ to a static index. Nothing that is published is ever changed."""
    from torchmatrix.index.github import Release
    from torchmatrix.index.offers import check_tag, wheels_in
    from torchmatrix.index.publish import Outcome, Publisher
    from torchmatrix.records.build import FAILED_LOG

    def tell(outcome: Outcome) -> None:
        if outcome.error:
            print_error(outcome.error, outcome.wheel)
        elif outcome.status == "published" and not dry_run:
            note(f"uploaded {outcome.wheel}")

    wheels = wheels_in(out, selectors or [])
    if tag is not None:
        check_tag(list(wheels.values()), tag)
    store, release = options.index_store(to), Release(files_to) if files_to else None
    publisher = Publisher(store, release, only_passed, dry_run, warn, all_or_nothing)
    for log in sorted(out.glob(f"*/*/{FAILED_LOG}")):
        cause = f"the last build in {log.parent} failed"
        if all_or_nothing and not selectors:
            raise CheckFailed(cause, "Nothing was published. Build it again, or leave out --all-or-nothing.")
        warn(cause)
    outcomes = publisher.publish(list(wheels.values()), tell)
    if as_json:
        results = [asdict(replace(each, error=None)) | {"error": error_fields(each.error)} for each in outcomes]
        print_json({"dry_run": dry_run, "results": results})
    else:
        statuses = {"published": "would be published"} if dry_run else {}
        print_table([[each.wheel, statuses.get(each.status, each.status), each.note] for each in outcomes])
    if is_empty := all(each.status == "skipped" for each in outcomes):
        who = "not every wheel" if all_or_nothing else "no wheel"
        note(f"error: {who} has passed its tests\n  Run `torchmatrix test`, on a GPU if the tests need one.")
    raise typer.Exit(max((each.error.exit_code for each in outcomes if each.error), default=int(is_empty)))
