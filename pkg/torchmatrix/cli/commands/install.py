"""`torchmatrix install`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.output import error_fields, note, print_error, print_json, warn
from torchmatrix.errors import BadInput

if TYPE_CHECKING:
    from packaging.requirements import Requirement

    from torchmatrix.interpreter.plan import Plan
    from torchmatrix.matrix.project import Project
    from torchmatrix.matrix.settings import BuildSettings

_USAGE = "Write `install NAME --index URL`, or `install --from PROJECT`."


def install(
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
    subdirectories: Annotated[
        list[str] | None, typer.Option("--subdirectory", metavar="DIR", help="Where in the project a package is.")
    ] = None,
    archs: options.Archs = None,
    variables: Annotated[
        list[str] | None, typer.Option("--env", metavar="NAME=VALUE", help="A variable for the build.")
    ] = None,
    setup_args: Annotated[
        list[str] | None, typer.Option("--setup-arg", metavar="OPTION", help="One of setup.py's own, like --cuda_ext.")
    ] = None,
    patches: Annotated[
        list[str] | None, typer.Option("--patch", metavar="FILE", help="Apply this to a copy of the sources.")
    ] = None,
    plain: options.Plain = False,
    jobs: options.Jobs = None,
    timeout: options.Timeout = options.TIMEOUT,
    verbose: options.Verbose = False,
    as_json: options.Json = False,
) -> None:
    """Fetch, or build, the wheel that fits your torch and GPUs, and install it. torch stays as it is."""
    from torchmatrix.cli.progress import show_progress
    from torchmatrix.index.remote import RemoteIndex
    from torchmatrix.interpreter.probe import find_python, probe_interpreter
    from torchmatrix.pipeline.installing.run import Installation, NoneFits

    if (name is None) == (not projects) or (name is not None and not index):
        raise BadInput("name either a package and its index, or a project", _USAGE)
    if name is not None and (subdirectories or archs or variables or setup_args or patches or plain):
        raise BadInput("--subdirectory, --arch, --env, --setup-arg, --patch and --plain are for building", _USAGE)
    if projects and len(set(projects)) > 1 and (subdirectories or setup_args or patches):
        cause = "--subdirectory, --setup-arg and --patch belong to one project, and --from names several"
        raise BadInput(cause, "Run the command once for each project.")
    built: dict[str, object] = {}
    plans: list[Plan] = []
    with show_progress(verbose) as progress:

        def installation() -> Installation:
            return Installation(probe_interpreter(find_python(python)), progress, not no_deps, dry_run)

        if projects:
            from torchmatrix.compat.arch import names
            from torchmatrix.pipeline.installing.from_source import Request, install_from

            settings = _build_settings(variables or [], setup_args or [], patches or [])
            folders, code = [Path(each).as_posix() for each in subdirectories or []], options.named_archs(archs)
            package_names: list[str] = []
            # Each is installed before the next is built, whose setup.py may import it.
            for source in list(map(_project, dict.fromkeys(projects))):
                request = Request(source, folders, code, settings, jobs, plain, timeout * 60)
                combination, packages, plan = install_from(request, target := installation())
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


def _project(text: str) -> "Project":
    from torchmatrix.matrix.project import read_project

    try:
        return read_project(text)
    except ValueError as error:
        raise BadInput(str(error), place="--from") from None


def _build_settings(variables: list[str], setup_args: list[str], patches: list[str]) -> "BuildSettings":
    from pydantic import ValidationError

    from torchmatrix.matrix.settings import BuildSettings

    if any("=" not in variable for variable in variables):
        raise BadInput("a variable has no value", "Write NAME=VALUE.", place="--env")
    env: dict[str, str] = {}
    for name, _, value in (each.partition("=") for each in variables):
        if env.get(name, value) != value:
            warn(f"--env gives {name} more than one value; only the last counts")
        env[name] = value
    named = {"env": env, "setup_args": setup_args, "patches": patches}
    try:
        return BuildSettings.model_validate(named)
    except ValidationError as error:
        first = error.errors()[0]
        place = {"env": "--env", "setup_args": "--setup-arg", "patches": "--patch"}[str(first["loc"][0])]
        raise BadInput(first["msg"].removeprefix("Value error, "), place=place) from None
