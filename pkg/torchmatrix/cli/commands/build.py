"""`torchmatrix build`."""

from typing import Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.output import open_selection, print_json


def build(
    selectors: options.Selectors = None,
    everything: options.All = False,
    shard: options.Shard = None,
    then_test: Annotated[bool, typer.Option("--test", help="Then install each wheel clean and test it.")] = False,
    plain: options.Plain = False,
    locked: options.Locked = False,
    out: options.Out = options.DIST,
    jobs: options.Jobs = None,
    timeout: options.Timeout = options.TIMEOUT,
    engine: options.Engine = options.EngineName.auto,
    base_image: options.BaseImage = None,
    pull: options.Pull = options.PullPolicy.missing,
    setup_network: options.SetupNetwork = None,
    image_cache: options.ImageCache = None,
    push_images: options.PushImages = False,
    verbose: options.Verbose = False,
    matrix_file: options.MatrixFile = options.MATRIX,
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

    matrix, chosen = open_selection(matrix_file, selectors, everything=everything, part=shard)
    engines = options.engine_options(engine, base_image, pull, setup_network, image_cache, push_images)
    project = open_project(matrix, [out])
    with show_progress(verbose) as progress:
        environments = Environments(engines, progress, locked=locked)
        tester = TestRun(project, environments, progress, out, timeout=timeout * 60)
        if then_test:
            # A mistake in `test` is reported before the long part.
            tester.test_files()
        builds = BuildRun(project, environments, progress, out, jobs, plain, timeout * 60).build(chosen)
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
