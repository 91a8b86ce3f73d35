"""`--cluster`, and the options that it rules out."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from torchmatrix.cli.groups import EngineFlags
from torchmatrix.cli.options import EngineName
from torchmatrix.cli.output import warn
from torchmatrix.errors import BadInput

if TYPE_CHECKING:
    from torchmatrix.cluster.scheduler import Cluster


def cluster_at(address: str | None, *, plain: bool) -> "AbstractContextManager[Cluster | None]":
    if address is None:
        return nullcontext()
    if plain:
        raise BadInput("a plain build has no steps to send", "Leave out --plain or --cluster.", place="--cluster")
    from torchmatrix.cluster.address import checked_address
    from torchmatrix.cluster.scheduler import connect

    return connect(checked_address(address), warn)


def engine_for_cluster(engines: EngineFlags) -> EngineFlags:
    if engines.engine not in (EngineName.auto, EngineName.local) or engines.base_image:
        cause = "workers have the local engine's compilers, and not an image's"
        raise BadInput(cause, "Use --engine local, and no --base-image.", place="--cluster")
    return replace(engines, engine=EngineName.local)
