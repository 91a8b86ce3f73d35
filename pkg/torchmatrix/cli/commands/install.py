"""`torchmatrix install`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.build_flags import BuildFlags
from torchmatrix.cli.output import error_fields, note, print_error, print_json, warn
from torchmatrix.errors import BadInput

if TYPE_CHECKING:
    from packaging.requirements import Requirement

    from torchmatrix.interpreter.plan import Plan

_USAGE = "Write `install NAME --index URL`, or `install --from PROJECT`."


def install(
    build: BuildFlags,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="A package of the index, or NAME==1.2.")] = None,
    index: Annotated[str | None, options.setting("--index", "An index that `publish` wrote.", metavar="URL")] = None,
    projects: Annotated[
        list[str] | None,
        typer.Option(
            "--from", metavar="PROJECT", help="Build each: a folder, sdist, pypi:NAME==VERSION or git+URL@REF."
        ),
    ] = None,
    python: options.Python = None,
    no_deps: Annotated[bool, typer.Option("--no-deps", help="Install none of its dependencies.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be done, and change nothing.")] = False,
    jobs: options.Jobs = None,
    timeout: options.Timeout = options.TIMEOUT,
    verbose: options.Verbose = False,
    as_json: options.Json = False,
) -> None:
    """Fetch, or build, the wheel that fits your torch and GPUs, and install it. torch stays as it is."""
    from torchmatrix.cli.progress import show_progress
    from torchmatrix.index.remote import RemoteIndex
    from torchmatrix.interpreter.probe import find_python, probe_interpreter
    from torchmatrix.pipeline.installing.from_index import NoneFits
    from torchmatrix.pipeline.installing.run import Installation

    if (name is None) == (not projects) or (name is not None and not index):
        raise BadInput("name either a package and its index, or a project", _USAGE)
    if name is not None and build != BuildFlags():
        raise BadInput("--subdirectory, --arch, --env, --patch, --plain and their like are for building", _USAGE)
    requests = build.requests(projects or [], jobs, timeout * 60)
    built: dict[str, object] = {}
    plans: list[Plan] = []
    with show_progress(verbose) as progress:

        def installation() -> Installation:
            return Installation(probe_interpreter(find_python(python)), progress, not no_deps, dry_run)

        if projects:
            from torchmatrix.compat.arch import names

            package_names: list[str] = []
            # Each project is installed before the next is built, because the next one's setup.py may import it.
            for request in requests:
                made, plan = (target := installation()).from_source(request)
                combination, packages = made.combination, made.packages
                package_names += [package.name for package in packages]
                built = {"id": combination.id, "archs": names(combination.code.sass), "packages": package_names}
                if plan:
                    plans.append(plan)
                    _tell(plan, target.interpreter.executable, dry_run, as_json)
                elif not as_json:
                    listed = ", ".join(package.name for package in packages)
                    print(f"would build {listed} for {combination.id}, with {combination.code}")
        else:
            wanted, remote = _requirement(str(name)), RemoteIndex.at(str(index))
            try:
                plan = (target := installation()).from_index(wanted, remote)
            except NoneFits as error:
                print_error(error)
                if as_json:
                    rejected = [{"wheel": miss.wheel.wheel, "reasons": miss.reasons} for miss in error.misses]
                    print_json({"error": error_fields(error), "rejected": rejected, "command": error.command})
                raise typer.Exit(error.exit_code) from None
            plans.append(plan)
            _tell(plan, target.interpreter.executable, dry_run, as_json)
    if as_json:
        print_json(
            {"python": target.interpreter.executable, "dry_run": dry_run, "built": built or None, **_fields(plans)}
        )


def _fields(plans: "list[Plan]") -> dict[str, object]:
    return {
        "wheels": [file.name for plan in plans for file in plan.files],
        "changes": [asdict(change) for plan in plans for change in (*plan.own, *plan.dependencies)],
        "modules": [module for plan in plans for module in plan.modules],
    }


def _tell(plan: "Plan", python: str, dry_run: bool, as_json: bool) -> None:
    say = note if as_json else print
    for change in [*plan.dependencies, *plan.own]:
        replaced = f", in place of {change.old}" if change.old not in (None, change.new) else ""
        say(f"{'would install' if dry_run else 'installed'} {change.name} {change.new}{replaced}")
    if plan.modules and not dry_run:
        say(f"`import {', '.join(plan.modules)}` works in {python}")
    for module in plan.modules:
        if Path(module, "__init__.py").exists():
            warn(f"in this folder Python finds ./{module} first, which lacks the compiled part; work from another")


def _requirement(text: str) -> "Requirement":
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        wanted = Requirement(text)
    except InvalidRequirement:
        raise BadInput("this is not a package's name", _USAGE, place="NAME") from None
    if wanted.url or wanted.marker:
        raise BadInput("it can have extras and versions, but no URL or marker", _USAGE, place="NAME")
    return wanted
