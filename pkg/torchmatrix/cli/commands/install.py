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

    from torchmatrix.installer.plan import Plan
    from torchmatrix.matrix.project import Project
    from torchmatrix.matrix.settings import BuildSettings

_USAGE = "Write `install NAME --index URL`, or `install --from PROJECT`."


def install(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="A package of the index, or NAME==1.2.")] = None,
    index: Annotated[str | None, options.setting("--index", "An index that `publish` wrote.", metavar="URL")] = None,
    project: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="PROJECT", help="Build this: a folder, sdist, pypi:NAME==VERSION or git+URL@REF."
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
    from torchmatrix.engines.interpreter import find_python, probe_interpreter
    from torchmatrix.index.remote import RemoteIndex
    from torchmatrix.pipeline.install import Installation, NoneFits

    if (name is None) == (project is None) or (name is not None and not index):
        raise BadInput("name either a package and its index, or a project", _USAGE)
    if name is not None and (subdirectories or archs or variables or setup_args or patches or plain):
        raise BadInput("--subdirectory, --arch, --env, --setup-arg, --patch and --plain are for building", _USAGE)
    built: dict[str, object] = {}
    with show_progress(verbose) as progress:

        def installation() -> Installation:
            return Installation(probe_interpreter(find_python(python)), progress, not no_deps, dry_run)

        if project is not None:
            from torchmatrix.compat.arch import names
            from torchmatrix.pipeline.install_from import Request, install_from

            settings = _build_settings(variables or [], setup_args or [], patches or [])
            source, folders = _project(project), [Path(each).as_posix() for each in subdirectories or []]
            request = Request(source, folders, options.named_archs(archs), settings, jobs, plain, timeout * 60)
            combination, packages, plan = install_from(request, target := installation())
            built = {
                "id": combination.id,
                "archs": names(combination.code.sass),
                "packages": [p.name for p in packages],
            }
            summary = f"{', '.join(p.name for p in packages)} for {combination.id}, with {combination.code}"
            if dry_run and not as_json:
                print(f"would build {summary}")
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
    if as_json:
        print_json(
            {"python": target.interpreter.executable, "dry_run": dry_run, "built": built or None, **_fields(plan)}
        )
    if plan:
        _tell(plan, target.interpreter.executable, dry_run, as_json)


def _fields(plan: "Plan | None") -> dict[str, object]:
    return {
        "wheels": [file.name for file in plan.files] if plan else [],
        "changes": list(map(asdict, [*plan.own, *plan.dependencies])) if plan else [],
        "modules": plan.modules if plan else [],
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
    named = {"env": dict(each.split("=", 1) for each in variables), "setup_args": setup_args, "patches": patches}
    try:
        return BuildSettings.model_validate(named)
    except ValidationError as error:
        first = error.errors()[0]
        place = {"env": "--env", "setup_args": "--setup-arg", "patches": "--patch"}[str(first["loc"][0])]
        raise BadInput(first["msg"].removeprefix("Value error, "), place=place) from None
