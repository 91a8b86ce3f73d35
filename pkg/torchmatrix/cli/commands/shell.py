"""`torchmatrix shell`."""

from typing import Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.groups import EngineFlags, Selected
from torchmatrix.errors import BadInput


def shell(
    context: typer.Context,
    engines: EngineFlags,
    selector: Annotated[str | None, typer.Argument(metavar="[SEL] [-- CMD...]", help="One combination.")] = None,
    python: options.Python = None,
    archs: options.Archs = None,
    plain: options.Plain = False,
    allow_changed_results: options.AllowChangedResults = False,
    locked: options.Locked = False,
    push_images: options.PushImages = False,
    verbose: options.Verbose = False,
    matrix_file: options.MatrixFile = options.MATRIX,
) -> None:
    """Open a shell, or run CMD, in a combination's environment; with --python, around your own interpreter."""
    from torchmatrix.cli.progress import show_progress
    from torchmatrix.interpreter.probe import find_python
    from torchmatrix.pipeline.environments import Environments
    from torchmatrix.pipeline.project import open_project
    from torchmatrix.pipeline.shell import combination_shell, interpreter_shell

    if python and selector:
        raise BadInput("both a combination and --python were given", "Give one. A command goes after `--`.")
    if archs and not python:
        raise BadInput(
            "a combination has its archs from the matrix", "Edit them there, or add --python.", place="--arch"
        )
    with show_progress(verbose) as progress:
        if python:
            ready = interpreter_shell(find_python(python), options.named_archs(archs), progress)
        else:
            matrix, chosen = Selected([selector] if selector else [], matrix_file=matrix_file).open()
            if len(chosen) > 1:
                fix = f"Name one: {', '.join(each.id for each in chosen[:12])}."
                raise BadInput(f"a shell is for one combination, and {len(chosen)} are selected", fix)
            environments = Environments(engines.checked(push_images=push_images), progress, locked=locked)
            ready = combination_shell(open_project(matrix, for_shell=True), chosen[0], environments, progress)
    raise typer.Exit(ready.enter(context.obj, plain=plain, allow_changed_results=allow_changed_results))
