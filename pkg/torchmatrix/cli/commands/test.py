"""`torchmatrix test`."""

from typing import Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.output import open_matrix, print_json


def test(
    selectors: options.Selectors = None,
    everything: options.All = False,
    shard: options.Shard = None,
    require_gpu: Annotated[bool, options.setting("--require-gpu", "Fail if there is no GPU.")] = False,
    locked: options.Locked = False,
    out: options.Out = options.DIST,
    timeout: options.Timeout = options.TIMEOUT,
    engine: options.Engine = options.EngineName.auto,
    base_image: options.BaseImage = None,
    pull: options.Pull = options.PullPolicy.missing,
    setup_network: options.SetupNetwork = None,
    image_cache: options.ImageCache = None,
    verbose: options.Verbose = False,
    matrix_file: options.MatrixFile = options.MATRIX,
    as_json: options.Json = False,
) -> None:
    """Install each built wheel clean, run the tests, and add the run to evidence.json."""
    from torchmatrix.cli import summary
    from torchmatrix.cli.progress import show_progress
    from torchmatrix.pipeline.environments import Environments
    from torchmatrix.pipeline.project import open_project
    from torchmatrix.pipeline.results import exit_code
    from torchmatrix.pipeline.test import TestRun

    matrix = open_matrix(matrix_file)
    chosen = matrix.select(selectors or [], everything=everything, part=shard)
    engines = options.engine_options(engine, base_image, pull, setup_network, image_cache)
    project = open_project(matrix, [out])
    with show_progress(verbose) as progress:
        environments = Environments(engines, progress, locked=locked)
        results = TestRun(project, environments, progress, out, require_gpu, timeout * 60).test(chosen)
    summary.print_errors(results)
    if as_json:
        print_json({"results": list(map(summary.test_fields, results))})
    else:
        summary.print_tests(results)
    raise typer.Exit(exit_code(results))
