"""`torchmatrix build`."""

from typing import Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.groups import EngineFlags, Selected
from torchmatrix.cli.output import print_json


def build(
    selected: Selected,
    engines: EngineFlags,
    then_test: Annotated[bool, typer.Option("--test", help="Then install each wheel clean and test it.")] = False,
    plain: options.Plain = False,
    allow_changed_results: options.AllowChangedResults = False,
    locked: options.Locked = False,
    out: options.Out = options.DIST,
    jobs: options.Jobs = None,
    timeout: options.Timeout = options.TIMEOUT,
    push_images: options.PushImages = False,
    verbose: options.Verbose = False,
    as_json: options.Json = False,
) -> None:
    """Build an audited wheel for each combination, into dist/<id>/<package>/."""
    from torchmatrix.cli import summary
    from torchmatrix.cli.progress import show_progress
    from torchmatrix.pipeline.building.run import BuildRun
    from torchmatrix.pipeline.environments import Environments
    from torchmatrix.pipeline.project import open_project
    from torchmatrix.pipeline.results import exit_code
    from torchmatrix.pipeline.testing.run import TestRun
    from torchmatrix.pipeline.testing.testbed import Testbeds
    from torchmatrix.pipeline.testing.trial import TestOptions, files_for_tests

    matrix, chosen = selected.open()
    project = open_project(matrix.allowing(changed_results=allow_changed_results), [out])
    with show_progress(verbose) as progress:
        environments = Environments(engines.checked(push_images=push_images), progress, locked=locked)
        if then_test:
            # This reports a mistake in the `test` section before any time is spent on compiling.
            files_for_tests(project)
        project.check_source(progress, locked=locked)
        builds = BuildRun(project, environments, progress, out, jobs, plain, timeout * 60).build(chosen)
        tester = TestRun(project, Testbeds(environments, progress), progress, out, TestOptions(timeout=timeout * 60))
        failed = {result.id for result in builds if result.error}
        tests = tester.test([each for each in chosen if each.id not in failed]) if then_test else []
    summary.print_errors([*builds, *tests])
    if as_json:
        print_json({"results": list(map(summary.build_fields, builds)), "tests": list(map(summary.test_fields, tests))})
    else:
        summary.print_builds(builds)
        if tests:
            print()
            summary.print_tests(tests)
    raise typer.Exit(exit_code([*builds, *tests]))
