"""`torchmatrix install`."""

from dataclasses import asdict, replace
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
    from torchmatrix.pipeline.installing.run import Outcome

_USAGE = "Write `install NAME --index URL`, `install --from PROJECT`, or `install -r FILE`."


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
    requirements: Annotated[
        list[Path] | None,
        typer.Option(
            "--requirement", "-r", metavar="FILE", help="Install its lines, and build those that are extensions."
        ),
    ] = None,
    python: options.Python = None,
    no_deps: Annotated[bool, typer.Option("--no-deps", help="Install none of its dependencies.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be done, and change nothing.")] = False,
    jobs: options.Jobs = None,
    address: options.Cluster = None,
    timeout: options.Timeout = options.TIMEOUT,
    verbose: options.Verbose = False,
    as_json: options.Json = False,
) -> None:
    """Fetch, or build, the wheel that fits your torch and GPUs, and install it. torch stays as it is."""
    from torchmatrix.cli.cluster import cluster_at
    from torchmatrix.cli.progress import show_progress
    from torchmatrix.index.remote import RemoteIndex
    from torchmatrix.interpreter.probe import find_python, probe_interpreter
    from torchmatrix.pipeline.installing.from_index import NoneFits
    from torchmatrix.pipeline.installing.run import Installation, Outcome

    if (name is None) == (not projects and not requirements) or (name is not None and not index):
        raise BadInput("name either a package and its index, or a project", _USAGE)
    if name is not None and (build != BuildFlags() or address):
        raise BadInput("--subdirectory, --arch, --env, --patch, --plain and their like are for building", _USAGE)
    if requirements and (build.subdirectories or build.patches or build.editable):
        cause = "--subdirectory, --patch and --editable belong to one project, and -r names several"
        raise BadInput(cause, "Write `-e` or `#subdirectory=` in the file, or use --from.")
    requests = build.requests(projects or [], jobs, timeout * 60)
    whole = Outcome()
    with show_progress(verbose) as progress, cluster_at(address, plain=build.plain) as cluster:

        def installation() -> Installation:
            return Installation(probe_interpreter(find_python(python)), progress, not no_deps, dry_run)

        def tell(outcome: Outcome) -> None:
            whole.add(outcome)
            for plan in outcome.plans:
                _tell(plan, target.interpreter.executable, dry_run, as_json, is_in_place=_is_in_place(outcome))
            for made in outcome.builds if dry_run and not as_json else ():
                listed = ", ".join(package.name for package in made.packages)
                print(f"would build {listed} for {made.combination.id}, with {made.combination.code}")

        if name is None:
            for file in requirements or []:
                (template,) = build.requests(["."], jobs, timeout * 60)
                tell((target := installation()).from_requirements(file, replace(template, cluster=cluster)))
            # Each project is installed before the next is built, because the next one's setup.py may import it.
            for request in requests:
                tell((target := installation()).from_source(replace(request, cluster=cluster)))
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
            tell(Outcome(plans=[plan]))
    for failure in whole.failures:
        print_error(failure.error, failure.name)
    if as_json:
        print_json({"python": target.interpreter.executable, "dry_run": dry_run, **_fields(whole)})
    if whole.failures:
        note(f"failed: {', '.join(failure.name for failure in whole.failures)}")
        codes = {failure.error.exit_code for failure in whole.failures}
        raise typer.Exit(codes.pop() if len(codes) == 1 and not whole.plans else 1)


def _is_in_place(outcome: "Outcome") -> bool:
    return any(build.request.editable for build in outcome.builds)


def _fields(outcome: "Outcome") -> dict[str, object]:
    from torchmatrix.compat.arch import names

    plans = outcome.plans
    built: dict[str, object] | None = None
    if outcome.builds:
        last, packages = outcome.builds[-1].combination, [each.name for b in outcome.builds for each in b.packages]
        built = {"id": last.id, "archs": names(last.code.sass), "packages": packages}
        built["findings"] = [asdict(finding) for build in outcome.builds for finding in build.findings]
    failed = [{"name": each.name, "error": error_fields(each.error)} for each in outcome.failures]
    return {
        "built": built,
        **({"failed": failed, "error": failed[0]["error"]} if failed else {}),
        "wheels": [file.name for plan in plans for file in plan.files],
        "changes": [asdict(change) for plan in plans for change in (*plan.own, *plan.dependencies)],
        "modules": [module for plan in plans for module in plan.modules],
    }


def _tell(plan: "Plan", python: str, dry_run: bool, as_json: bool, *, is_in_place: bool) -> None:
    say = note if as_json else print
    for change in [*plan.dependencies, *plan.own]:
        replaced = f", in place of {change.old}" if change.old not in (None, change.new) else ""
        say(f"{'would install' if dry_run else 'installed'} {change.name} {change.new}{replaced}")
    if plan.modules and not dry_run:
        say(f"`import {', '.join(plan.modules)}` works in {python}")
    for module in plan.modules:
        if Path(module, "__init__.py").exists() and not is_in_place:
            cause = f"in this folder Python finds ./{module} first, which lacks the compiled part"
            warn(f"{cause}; add --editable, or work from another")


def _requirement(text: str) -> "Requirement":
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        wanted = Requirement(text)
    except InvalidRequirement:
        raise BadInput("this is not a package's name", _USAGE, place="NAME") from None
    if wanted.url or wanted.marker:
        raise BadInput("it can have extras and versions, but no URL or marker", _USAGE, place="NAME")
    return wanted
