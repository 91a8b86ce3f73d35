"""`torchmatrix test`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from torchmatrix.cli import options
from torchmatrix.cli.groups import EngineFlags, Selected
from torchmatrix.cli.output import note, print_json, print_table
from torchmatrix.errors import BadInput

if TYPE_CHECKING:
    from torchmatrix.pipeline.results import TestResult


def test(
    context: typer.Context,
    selected: Selected,
    engines: EngineFlags,
    require_gpu: Annotated[
        bool, options.setting("--require-gpu", "Fail unless a test launches one of the wheel's kernels.")
    ] = False,
    sanitize: Annotated[bool, typer.Option("--sanitize", help="Run the tests under compute-sanitizer.")] = False,
    all_archs: Annotated[
        bool, typer.Option("--all-archs", help="Also run each older arch's code on this GPU, as PTX.")
    ] = False,
    bundle: Annotated[
        Path | None, typer.Option("--bundle", metavar="FILE", help="Pack the tests for another machine instead.")
    ] = None,
    results_file: Annotated[
        Path | None, typer.Option("--import", metavar="FILE", help="Add the results of a bundle to the evidence.")
    ] = None,
    merged: Annotated[
        Path | None, typer.Option("--merged", metavar="DIR", help="Test the wheels that `merge` put there instead.")
    ] = None,
    locked: options.Locked = False,
    out: options.Out = options.DIST,
    jobs: options.Jobs = None,
    timeout: options.Timeout = options.TIMEOUT,
    verbose: options.Verbose = False,
    as_json: options.Json = False,
) -> None:
    """Install each built wheel clean, run the tests, and add the run to evidence.json.

    Words after `--` go to the test command, and such a run adds no evidence.
    """
    from torchmatrix.cli.progress import show_progress
    from torchmatrix.pipeline.environments import Environments
    from torchmatrix.pipeline.project import open_project
    from torchmatrix.pipeline.testing.bundle import import_results, write_bundle
    from torchmatrix.pipeline.testing.run import TestRun
    from torchmatrix.pipeline.testing.testbed import Testbeds
    from torchmatrix.pipeline.testing.trial import TestOptions

    selected, arguments = selected.split(context.obj)
    if arguments and (bundle or results_file):
        cause = "a bundle is for evidence, which only a run of all the tests gives"
        raise BadInput(cause, "Leave out the words after `--`.")
    if results_file:
        if selected.is_narrowed or sanitize or all_archs or bundle or merged:
            fix = "Leave out selectors, --all, --shard, --sanitize, --all-archs, --merged and --bundle."
            raise BadInput("the file says what was tested, and how", fix, place="--import")
        with show_progress(verbose) as progress:
            results = import_results(results_file, out, progress, require_gpu=require_gpu)
        _report(results, as_json)
    if merged and all_archs:
        raise BadInput("a merged wheel has no variants", "Leave out --merged or --all-archs.", place="--all-archs")
    matrix, chosen = selected.open()
    project = open_project(matrix, [out, *filter(None, [merged])])
    with show_progress(verbose) as progress:
        environments = Environments(engines.checked(), progress, locked=locked)
        how = TestOptions(require_gpu, timeout * 60, sanitize, all_archs, jobs, arguments, merged)
        run = TestRun(project, Testbeds(environments, progress), progress, out, how)
        packed = write_bundle(run, chosen, bundle) if bundle else {}
        results = [] if bundle else run.test(chosen)
    if not bundle:
        _report(results, as_json)
    if as_json:
        print_json({"bundle": bundle, "combinations": [{"id": name, "variants": packed[name]} for name in packed]})
    else:
        print_table([["combination", "variants"], *([name, " ".join(packed[name]) or "none"] for name in packed)])
        note(f"Copy {bundle} to the GPU machine, and run `python {bundle.name}` there.")


def _report(results: "list[TestResult]", as_json: bool) -> NoReturn:
    from torchmatrix.cli import summary
    from torchmatrix.pipeline.results import exit_code

    summary.print_errors(results)
    if as_json:
        print_json({"results": list(map(summary.test_fields, results))})
    else:
        summary.print_tests(results)
    raise typer.Exit(exit_code(results))
