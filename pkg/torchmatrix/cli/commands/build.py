"""`torchmatrix build`."""

from dataclasses import replace
from typing import Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.development_flags import DevelopmentFlags
from torchmatrix.cli.groups import EngineFlags, Selected
from torchmatrix.cli.output import print_json
from torchmatrix.errors import BadInput


def build(
    context: typer.Context,
    selected: Selected,
    engines: EngineFlags,
    changes: DevelopmentFlags,
    then_test: Annotated[bool, typer.Option("--test", help="Then install each wheel clean and test it.")] = False,
    shell_on_failure: Annotated[
        bool, typer.Option("--shell-on-failure", help="If it fails, open a shell in its workspace.")
    ] = False,
    address: options.Cluster = None,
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
    from torchmatrix.cli.cluster import cluster_at, engine_for_cluster
    from torchmatrix.cli.progress import show_progress
    from torchmatrix.pipeline.building.development import Development
    from torchmatrix.pipeline.building.run import BuildRun
    from torchmatrix.pipeline.environments import Environments
    from torchmatrix.pipeline.project import open_project
    from torchmatrix.pipeline.results import exit_code

    selected, for_tests = selected.split(context.obj)
    if for_tests and not then_test:
        raise BadInput("the words after `--` are for the tests", "Add --test, or leave them out.")
    matrix, chosen = changes.applied(*selected.open())
    if shell_on_failure and len(chosen) > 1:
        cause = f"a shell is for one combination, and {len(chosen)} are selected"
        raise BadInput(cause, f"Name one, like {chosen[0].id}.", place="--shell-on-failure")
    project = open_project(matrix.allowing(changed_results=allow_changed_results), [out])
    out, engines = changes.folder_in(out), engine_for_cluster(engines) if address else engines
    with show_progress(verbose) as progress, cluster_at(address, plain=plain) as cluster:
        environments = Environments(engines.checked(push_images=push_images), progress, locked=locked)
        if then_test:
            from torchmatrix.pipeline.testing.run import TestRun
            from torchmatrix.pipeline.testing.testbed import Testbeds
            from torchmatrix.pipeline.testing.trial import TestOptions, files_for_tests

            # This reports a mistake in the `test` section before any time is spent on compiling.
            files_for_tests(project)
        project.check_source(progress, locked=locked)
        release_terminal = progress.release_terminal if shell_on_failure else None
        development = Development(changes.debug, out if changes.are_given else None, release_terminal)
        run = BuildRun(project, environments, progress, out, jobs, plain, timeout * 60)
        builds = replace(run, cluster=cluster, development=development).build(chosen)
        failed, tests = {result.id for result in builds if result.error}, []
        if then_test:
            how = TestOptions(timeout=timeout * 60, arguments=for_tests)
            tester = TestRun(project, Testbeds(environments, progress), progress, out, how)
            tests = tester.test([each for each in chosen if each.id not in failed])
    summary.print_errors([*builds, *tests])
    if as_json:
        print_json({"results": list(map(summary.build_fields, builds)), "tests": list(map(summary.test_fields, tests))})
    else:
        summary.print_builds(builds)
        if tests:
            print()
            summary.print_tests(tests)
    raise typer.Exit(exit_code([*builds, *tests]))
