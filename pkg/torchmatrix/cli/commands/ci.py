"""`torchmatrix ci`."""

from enum import Enum
from typing import Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.output import note, open_matrix, print_json, warn


class Service(str, Enum):
    github = "github"
    gitlab = "gitlab"


_FILES = {Service.github: ".github/workflows/wheels.yml", Service.gitlab: ".gitlab-ci.yml"}


def ci(
    service: Annotated[Service, typer.Argument(metavar="github|gitlab", case_sensitive=False)],
    install: Annotated[
        str | None,
        typer.Option(
            "--install", metavar="PATH|URL", help="Where pip gets torchmatrix. Default: where this one came from."
        ),
    ] = None,
    shards: Annotated[
        int | None, typer.Option("--shards", metavar="N", min=1, help="Default: one for each combination.")
    ] = None,
    no_gpu: Annotated[bool, typer.Option("--no-gpu", help="Test on the CPU runners that build.")] = False,
    all_archs: Annotated[bool, typer.Option("--all-archs", help="Test with --all-archs.")] = False,
    to: Annotated[
        str | None, typer.Option("--to", metavar="DIR|s3://BUCKET/PREFIX", help="Publish there. Default: Pages.")
    ] = None,
    all_or_nothing: Annotated[
        bool, typer.Option("--all-or-nothing", help="Publish only if every combination has passed.")
    ] = False,
    pypi: Annotated[bool, typer.Option("--pypi", help="Also merge the builds, and upload them to PyPI.")] = False,
    matrix_file: options.MatrixFile = options.MATRIX,
    as_json: options.Json = False,
) -> None:
    """Print a pipeline that builds the matrix on CPU runners, tests on GPU runners, and publishes what passed."""
    from torchmatrix.generate.ci import UNKNOWN_ORIGIN, Pipeline, own_origin, shared_across_shards, unlocked

    matrix = open_matrix(matrix_file)
    source = (own_origin() or UNKNOWN_ORIGIN) if install is None else install
    text = Pipeline(service.value, source, shards, not no_gpu, all_archs, to, all_or_nothing, pypi).render(matrix)
    if source == UNKNOWN_ORIGIN:
        warn("the runners need to know where torchmatrix is: give --install, or set the CI variable TORCHMATRIX_SOURCE")
    if not matrix.settings.test.command:
        warn("the matrix has no `test.command`, so this pipeline publishes wheels that were only audited and installed")
    if ids := unlocked(matrix):
        which = ids[0] + (f" and {len(ids) - 1} more" if len(ids) > 1 else "")
        warn(f"the lock lacks pins for {which}, so the pipeline has no --locked; run `torchmatrix lock`, and then this")
    if wheel := shared_across_shards(matrix, shards, options.DIST):
        warn(f"{wheel} serves several shards, and each would build its own instead; give --shards 1 to build it once")
    if service == Service.gitlab and matrix.settings.test.command and not no_gpu:
        warn("GitLab's own GPU runners need a paid tier; without one, set GPU_RUNNER to your own, or give --no-gpu")
    if service == Service.gitlab and not to:
        warn("Pages on GitLab.com hold 1 GB, for the wheels of all versions; for more, give --to s3://BUCKET")
    if as_json:
        print_json({"file": _FILES[service], "pipeline": text})
    else:
        print(text, end="")
        note(f"Save this as {_FILES[service]}.")
