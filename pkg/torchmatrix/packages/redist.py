"""Resolve and install CUDA from NVIDIA's redistributable archives, for the versions that conda-forge lacks.

A pin is an archive's file name and SHA-256. The name starts with its component, which is also its folder on the server.
"""

import shutil
from pathlib import Path

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from torchmatrix.errors import CheckFailed, MachineLacks
from torchmatrix.files.archive import unpack_sdist
from torchmatrix.files.atomic import file_sha256, fingerprint
from torchmatrix.host import network
from torchmatrix.host.cache import cached_folder, scratch_folder
from torchmatrix.host.download import NetworkError, download
from torchmatrix.host.process import Log
from torchmatrix.matrix.lockfile import CHANGED_HASH_FIX, Pins, Sha256
from torchmatrix.packages.recipe import REDIST_LIBRARIES, RedistRequest

_PLATFORM = "linux-x86_64"
_ADVICE = (
    "Check the network, name a mirror of NVIDIA's redistributable archives in TORCHMATRIX_CUDA_REDIST, "
    "or install that toolkit and set CUDA_HOME."
)


class _Archive(BaseModel):
    relative_path: str = Field(pattern=rf"^\w+/{_PLATFORM}/\w+-[\w.-]+$")
    sha256: Sha256


class _Component(BaseModel):
    archive: _Archive | None = Field(default=None, alias="linux-x86_64")


def resolve_redist(request: RedistRequest) -> Pins:
    name = f"redistrib_{request.release}.json"
    with scratch_folder() as scratch:
        _download(name, scratch / name)
        try:
            # The entries that are text are the release's date and name.
            manifest = TypeAdapter(dict[str, _Component | str]).validate_json((scratch / name).read_bytes())
        except ValidationError as error:
            raise MachineLacks(f"{name} is not NVIDIA's manifest: {error.errors()[0]['msg']}", _ADVICE) from error
    archives = {
        key: entry.archive for key, entry in manifest.items() if isinstance(entry, _Component) and entry.archive
    }
    if "cuda_nvcc" not in archives:
        raise MachineLacks(f"{name} lists no cuda_nvcc for {_PLATFORM}", _ADVICE)
    # A mirror may leave out components that its users do not need. If one is needed, the compiler names its header.
    wanted = (archives[component] for component in request.specs if component in archives)
    return {archive.relative_path.rpartition("/")[2]: archive.sha256 for archive in wanted}


def redist_toolkit(pins: Pins, log: Log, *, libraries: bool) -> Path:
    """A folder of the cache with these archives laid over each other: bin, include, lib and nvvm."""
    wanted = {file: sha256 for file, sha256 in pins.items() if libraries or _component(file) not in REDIST_LIBRARIES}

    def install(toolkit: Path) -> None:
        for file, sha256 in wanted.items():
            log(f"installing cuda: {file}")
            with scratch_folder() as scratch:
                unpack_sdist(_fetch(file, sha256), scratch / "component")
                shutil.copytree(scratch / "component", toolkit, True, copy_function=shutil.move, dirs_exist_ok=True)

    return cached_folder("environments", f"cuda-{fingerprint(wanted)[:10]}", install)


def _fetch(file: str, sha256: str) -> Path:
    def fill(folder: Path) -> None:
        _download(f"{_component(file)}/{_PLATFORM}/{file}", folder / file)
        if file_sha256(folder / file) != sha256:
            raise CheckFailed(f"{file} does not have its pinned hash", CHANGED_HASH_FIX)

    return cached_folder("downloads/cuda", fingerprint([file, sha256])[:20], fill) / file


def _component(file: str) -> str:
    return file.partition("-")[0]


def _download(path: str, target: Path) -> None:
    server = network.cuda_redist()
    if server is None:
        raise MachineLacks(f"{path} is one of NVIDIA's archives, and TORCHMATRIX_CUDA_REDIST is `none`", _ADVICE)
    try:
        download(f"{server}/{path}", target)
    except NetworkError as error:
        raise MachineLacks(network.redact(f"cannot download {path}: {error}"), _ADVICE) from error
