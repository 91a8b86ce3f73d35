"""Resolve and install conda-forge packages."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path

from torchmatrix.errors import CheckFailed, MachineLacks
from torchmatrix.files.atomic import fingerprint
from torchmatrix.host import network, process
from torchmatrix.host.cache import cache_folder, cached_folder, scratch_folder
from torchmatrix.host.process import Log
from torchmatrix.matrix.lockfile import CHANGED_HASH_FIX, Pins
from torchmatrix.packages.recipe import CondaRequest

_ADVICE = "Check the network, or name a mirror of conda-forge in TORCHMATRIX_CONDA_CHANNEL. Then run this again."


def resolve_conda(request: CondaRequest, preferred: Pins) -> Pins:
    with scratch_folder() as scratch:
        answer = scratch / "pins.json"
        job = {"solve": request.specs, "glibc": request.glibc, "pins": preferred, "answer": str(answer)}
        finished = _rattler(job, process.discard)
        if finished.code:
            raise MachineLacks(f"cannot resolve {' '.join(request.specs)}: {finished.tail}", _ADVICE)
        pins: Pins = json.loads(answer.read_text())
    return pins


def conda_prefix(part: str, pins: Pins, log: Log) -> Path:
    """A folder of the cache with exactly these packages."""

    def install(prefix: Path) -> None:
        log(f"installing {part}: {len(pins)} packages from conda-forge")
        finished = _rattler({"prefix": str(prefix), "pins": pins}, log)
        if finished.code and "hash mismatch" in finished.tail.lower():
            raise CheckFailed(f"a package of {part} does not have its pinned hash: {finished.tail}", CHANGED_HASH_FIX)
        if finished.code:
            raise MachineLacks(f"cannot install {part}: {finished.tail}", _ADVICE)

    return cached_folder("environments", f"{part}-{fingerprint(pins)[:10]}", install)


def match_specs(pins: Pins) -> list[str]:
    """The pins as conda match specs, which a solver takes."""
    return ["{} =={} {}[sha256={}]".format(*split_file_name(file), sha256) for file, sha256 in pins.items()]


def split_file_name(file: str) -> list[str]:
    """The name, version and build in a conda package's file name."""
    return file.partition("/")[2].removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)


def _rattler(job: Mapping[str, object], log: Log) -> process.Finished:
    # rattler runs in a process of its own, so that a download can be stopped at any moment.
    job = {**job, "cache": str(cache_folder("downloads/conda"))}
    argv = [sys.executable, "-m", "torchmatrix.packages.rattler_job", json.dumps(job)]
    return process.run(argv, log, env=network.host_variables())
