"""`torchmatrix port`."""

import sys
from typing import Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.build_flags import BuildFlags
from torchmatrix.cli.output import note
from torchmatrix.errors import CheckFailed


def port(
    build: BuildFlags,
    project: Annotated[
        str, typer.Argument(metavar="[PROJECT]", help="A folder, sdist, pypi:NAME==VERSION or git+URL@REF.")
    ] = ".",
    python: options.Python = None,
    jobs: options.Jobs = None,
    timeout: options.Timeout = options.TIMEOUT,
    verbose: options.Verbose = False,
) -> None:
    """Print the patch that makes an old project build on your torch with plain pip. Nothing is changed."""
    from torchmatrix.cli.progress import show_progress
    from torchmatrix.interpreter.probe import find_python, probe_interpreter
    from torchmatrix.pipeline.installing import port as porting
    from torchmatrix.pipeline.installing.from_source import SourceBuild

    (request,) = build.requests([project], jobs, timeout * 60)
    with show_progress(verbose) as progress:
        ported = porting.port(SourceBuild.of(request, probe_interpreter(find_python(python)), progress))
    sys.stdout.buffer.write(ported.patch)
    sys.stdout.flush()
    if ported.left:
        listed = "".join(f"\n- {each}" for each in ported.left)
        raise CheckFailed(f"the patch leaves this to do:{listed}", "Do that by hand, or use `install --from`.")
    note("apply the patch with `git apply` at the top of the project" if ported.patch else "it needs no patch")
