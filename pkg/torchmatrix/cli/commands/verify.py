"""`torchmatrix verify`."""

from dataclasses import asdict, replace
from typing import Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.groups import EngineFlags, Selected
from torchmatrix.cli.output import error_fields, print_error, print_json, print_table


def verify(
    selected: Selected,
    against_plain: Annotated[
        bool, typer.Option("--against-plain", help="Also build the stock way, and compare every kernel.")
    ] = False,
    out: options.Out = options.DIST,
    jobs: options.Jobs = None,
    timeout: options.Timeout = options.TIMEOUT,
    pull: options.Pull = options.PullPolicy.missing,
    setup_network: options.SetupNetwork = None,
    verbose: options.Verbose = False,
    as_json: options.Json = False,
) -> None:
    """Build each wheel again, with the engine and pins in its build.json and no cache, and compare the bytes."""
    from torchmatrix.cli.progress import show_progress
    from torchmatrix.pipeline.building.verify import VerifyRun
    from torchmatrix.pipeline.project import open_project

    matrix, chosen = selected.open()
    engines = EngineFlags(pull=pull, setup_network=setup_network).checked()
    project = open_project(matrix, [out])
    with show_progress(verbose) as progress:
        results = VerifyRun(project, engines, progress, out, against_plain, jobs, timeout * 60).verify(chosen)
    for result in results:
        if result.error:
            print_error(result.error, result.id, result.log)
    if as_json:
        fields = [asdict(replace(each, error=None)) | {"error": error_fields(each.error)} for each in results]
        print_json({"results": fields})
    else:
        rows = [["combination", "package", "rebuilt", "kernels against --plain" if against_plain else ""]]
        for each in results:
            kernels = each.kernel_differences
            compared = "" if kernels is None else f"{len(kernels)} differ" if kernels else "identical"
            rebuilt = each.status if each.differences or each.status == "failed" else "identical"
            rows.append([each.id, each.package, rebuilt, compared])
        print_table(rows)
    raise typer.Exit(min((each.error.exit_code for each in results if each.error), default=0))
