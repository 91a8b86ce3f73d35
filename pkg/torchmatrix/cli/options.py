"""The options that several commands share."""

from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from torchmatrix.cli.output import warn
from torchmatrix.errors import BadInput

if TYPE_CHECKING:
    from torchmatrix.blobs.store import Store
    from torchmatrix.compat.arch import GpuCode


class EngineName(str, Enum):
    auto = "auto"
    docker = "docker"
    podman = "podman"
    local = "local"


class PullPolicy(str, Enum):
    missing = "missing"
    never = "never"
    always = "always"


def setting(flag: str, text: str, *more: str, **keywords: Any) -> Any:
    """An option that a TORCHMATRIX_* variable can give too."""
    variable = "TORCHMATRIX_" + flag.removeprefix("--").replace("-", "_").upper()
    return typer.Option(flag, *more, help=text, envvar=variable, **keywords)


MATRIX = Path("matrix.yaml")
DIST = Path("dist")
TIMEOUT = 240.0

Selectors = Annotated[
    list[str] | None,
    typer.Argument(metavar="[SEL]...", help="Ids, prefixes or globs. Default: the matrix's `default`."),
]
MatrixFile = Annotated[Path, setting("--matrix", "The matrix file.", "-m", metavar="FILE")]
All = Annotated[bool, typer.Option("--all", help="Every combination, whatever `default` says.")]
Shard = Annotated[str | None, typer.Option("--shard", metavar="I/N", help="Only part I of N of the selection.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Out = Annotated[Path, setting("--out", "The folder of the wheels.", metavar="DIR")]
Index = Annotated[str, typer.Option("--to", metavar="DIR|s3://BUCKET/PREFIX", help="Where the index is kept.")]
Engine = Annotated[EngineName, setting("--engine", "auto: Docker, else Podman, else local.", case_sensitive=False)]
BaseImage = Annotated[str | None, setting("--base-image", "Use this in place of the base image.", metavar="IMAGE")]
Pull = Annotated[PullPolicy, setting("--pull", "When to ask a registry for an image.", case_sensitive=False)]
SetupNetwork = Annotated[
    str | None, setting("--setup-network", "The network of containers that download, like host.", metavar="NAME")
]
ImageCache = Annotated[
    str | None, setting("--image-cache", "Reuse prepared images from this repository.", metavar="REPOSITORY")
]
PushImages = Annotated[bool, setting("--push-images", "Push prepared images to --image-cache.")]
Locked = Annotated[bool, setting("--locked", "Fail if anything is not pinned in the lock.")]
Plain = Annotated[bool, typer.Option("--plain", help="Compile the stock way: no speed-up and no cache.")]
AllowChangedResults = Annotated[
    bool, setting("--allow-changed-results", "Go on where old code cannot keep its meaning.")
]
Jobs = Annotated[int | None, setting("--jobs", "Compile jobs in all. Default: by cores and memory.", "-j", min=1)]
Timeout = Annotated[
    float, setting("--timeout", "The limit for one compile or test stage.", metavar="MINUTES", min=0.01)
]
Cluster = Annotated[
    str | None, typer.Option("--cluster", metavar="ADDRESS", help="Send the compiler steps to this Dask scheduler.")
]
Verbose = Annotated[bool, setting("--verbose", "Show the logs as they are written.", "-v")]
Python = Annotated[str | None, typer.Option("--python", metavar="PY", help="An interpreter, or its environment.")]
Archs = Annotated[
    list[str] | None, typer.Option("--arch", metavar="ARCH", help="Compile for these. Default: this machine's GPUs.")
]


def index_store(target: str) -> "Store":
    from torchmatrix.blobs.choice import open_store

    try:
        return open_store(target)
    except BadInput as error:
        error.place = "--to"
        raise


def named_archs(texts: list[str] | None) -> "GpuCode":
    from torchmatrix.compat.arch import GpuCode
    from torchmatrix.compat.spelling import read_archs

    try:
        return read_archs(";".join(texts)) if texts else GpuCode()
    except ValueError as error:
        raise BadInput(str(error), place="--arch") from error


def named_variables(texts: list[str] | None) -> dict[str, str]:
    env: dict[str, str] = {}
    for name, equals, value in (each.partition("=") for each in texts or []):
        if not equals:
            raise BadInput("a variable has no value", "Write NAME=VALUE.", place="--env")
        if env.get(name, value) != value:
            warn(f"--env gives {name} more than one value; only the last counts")
        env[name] = value
    return env
