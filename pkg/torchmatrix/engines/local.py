"""The engine that needs no root, container, conda or CUDA: it installs each environment into the cache."""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from torchmatrix.engines.cuda_home import installed_toolkit, lacking_libraries, link_cuda_home
from torchmatrix.engines.protocol import Access, Base, Workspace
from torchmatrix.errors import MachineLacks
from torchmatrix.files.atomic import fingerprint
from torchmatrix.host import network, process
from torchmatrix.host.cache import cache_folder, cache_root, cached_folder, lasting_folder, scratch_folder
from torchmatrix.host.disk import shortage
from torchmatrix.host.process import Finished, Log
from torchmatrix.inside.shared.layout import Layout
from torchmatrix.inside.shared.resources import Resources, usable_resources
from torchmatrix.matrix.lockfile import Pins
from torchmatrix.packages.conda import conda_prefix
from torchmatrix.packages.pypi import make_venv
from torchmatrix.packages.recipe import CondaRequest, PypiRequest, Recipe, Request
from torchmatrix.packages.redist import redist_toolkit

_TORCH_GIGABYTES = 8
# These variables would point a compiler or Python outside the environment, so even a shell drops them.
_STEERING = re.compile(
    r"CUDA(_HOME|_PATH|_ROOT|CXX|HOSTCXX|ARCHS|FLAGS)|NVCC\w*|CC|CXX|CPP|LD|AR|(C|CXX|CPP|LD)FLAGS|LDSHARED|CPATH"
    r"|(C|CPLUS)_INCLUDE_PATH|(LD_)?LIBRARY_PATH|LD_(PRELOAD|RUN_PATH)|PYTHON(PATH|HOME)|TORCH_CUDA_ARCH_LIST"
    r"|GCC_EXEC_PREFIX|COMPILER_PATH|CMAKE_\w+|CONDA_(PREFIX|BUILD_SYSROOT)|VIRTUAL_ENV|PYTORCH_NVCC|_CONDA_PYTHON_\w+"
)


class LocalEngine:
    name = "local"

    def resources(self) -> Resources:
        return usable_resources()

    def requests(self, recipe: Recipe) -> dict[str, Request]:
        check_machine()
        toolchain = toolchain_parts(recipe.requests, recipe.combination.cuda)
        check_apt(recipe.apt)
        return recipe.requests_of([*toolchain, "python", "tools", "torch"])

    def prepare(self, recipe: Recipe, log: Log) -> "LocalEnvironment":
        pins, torch = recipe.pins, recipe.requests["torch"]
        assert isinstance(torch, PypiRequest)
        downloaded = cache_folder("downloads/pypi") / f"has-{fingerprint([torch.specs, torch.python])[:16]}"
        if lack := shortage(cache_root(), 1 if downloaded.exists() else _TORCH_GIGABYTES):
            fix = "Free some with `torchmatrix clean --all`, or set TORCHMATRIX_CACHE to a folder on a larger disk."
            raise MachineLacks(f"this environment {lack}", fix)
        python = conda_prefix("python", pins["python"], log) / "bin/python"

        def install(folder: Path) -> None:
            log(f"installing {torch.specs[0]} and the build tools")
            make_venv(folder / "venv", python, pins["torch"] | pins["tools"], torch, log)
            (folder / "listing").write_text(_listing(folder))
            downloaded.touch()

        def is_intact(folder: Path) -> bool:
            return (folder / "listing").exists() and (folder / "listing").read_text() == _listing(folder)

        key = fingerprint([pins["python"], pins["torch"], pins["tools"]])[:12]
        venv = cached_folder("environments", f"{recipe.combination.id}-{key}", install, is_intact) / "venv"
        sites = list(venv.glob("lib/python*/site-packages"))
        return around(venv / "bin/python", sites, recipe.combination.cuda, pins, log)


def _listing(environment: Path) -> str:
    """A list of the installed packages, which shows whether somebody has changed the environment with pip."""
    return "\n".join(sorted(path.name for path in environment.glob("venv/lib/python*/site-packages/*-info")))


def toolchain_parts(requests: Mapping[str, Request], cuda: str) -> list[str]:
    """The parts of the toolchain to install. Below CUDA 12, an installed toolkit is preferred to a download."""
    parts = ["compilers", "libstdcxx", "utilities"]
    if not isinstance(requests.get("cuda"), CondaRequest) and installed_toolkit(cuda):
        return parts
    if "cuda" not in requests:
        raise _no_toolkit(cuda)
    return [*parts, "cuda"]


def around(python: Path, sites: Sequence[Path], cuda: str, pins: Mapping[str, Pins], log: Log) -> "LocalEnvironment":
    """Make an environment from an interpreter that already has torch, by adding the toolchain."""
    if "cuda" in pins:
        cuda_home: Path | None = linked_cuda_home(pins["cuda"], sites, log, libraries=bool(lacking_libraries(sites)))
    else:
        cuda_home = installed_toolkit(cuda)
    if cuda_home is None:
        raise _no_toolkit(cuda)
    prefixes = {part: str(conda_prefix(part, pins[part], log)) for part in ("compilers", "libstdcxx", "utilities")}
    return LocalEnvironment(Layout(python=str(python), cuda_home=str(cuda_home), **prefixes))


def linked_cuda_home(pins: Pins, sites: Sequence[Path], log: Log, *, libraries: bool) -> Path:
    """`libraries` says whether to download cuBLAS and its relatives where they are archives of their own."""
    if any(file.startswith("cuda_nvcc-") for file in pins):
        toolkit = redist_toolkit(pins, log, libraries=libraries)
    else:
        toolkit = conda_prefix("cuda", pins, log)
    wheels = sorted(str(path) for site in sites for path in site.glob("nvidia*"))
    name = f"cuda-home-{fingerprint([str(toolkit), wheels])[:10]}"
    return cached_folder("environments", name, lambda folder: link_cuda_home(folder, toolkit, sites))


def check_machine() -> None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise MachineLacks(
            "the local engine needs Linux on x86_64", "Use Docker, or point DOCKER_HOST at such a machine."
        )
    if match := re.search(r"""[\s:;,'"$#\\]""", str(cache_root())):
        cause = f"compilers cannot be installed under {str(cache_root())!r}, which holds {match[0]!r}"
        raise MachineLacks(cause, "Set TORCHMATRIX_CACHE to a plainer path. The project's own path may hold anything.")


def _no_toolkit(cuda: str) -> MachineLacks:
    cause = f"no toolkit {cuda} is installed, and the local engine can download nvcc only from 11.4 on"
    fix = f"Use Docker or Podman, or install CUDA {cuda} in /usr/local/cuda-{cuda}, or anywhere and set CUDA_HOME."
    return MachineLacks(cause, fix)


def check_apt(packages: Sequence[str]) -> None:
    if missing := missing_packages(packages):
        fix = f"Run `sudo apt-get install {' '.join(missing)}`, or use Docker or Podman."
        raise MachineLacks("the local engine cannot install what `build.apt` names", fix)


def missing_packages(packages: Sequence[str]) -> list[str]:
    """The Debian packages that are not installed. On a system without dpkg, none is known to be missing."""
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}", "--"]
    known = packages if packages and shutil.which(query[0]) else []
    return [name for name in known if not process.run([*query, name.split("=")[0]]).tail.startswith("installed")]


@dataclass(frozen=True)
class LocalEnvironment:
    layout: Layout
    engine: str = "local"
    base: Base = field(default_factory=Base)

    @contextmanager
    def workspace(self, access: Access) -> Iterator[Workspace]:
        name = fingerprint([access.mount, self.layout.python])[:12]
        with lasting_folder(name, access.lasting) if access.lasting else scratch_folder() as folder:
            yield _Folder(folder, _variables(folder, access))


@dataclass(frozen=True)
class _Folder:
    folder: Path
    variables: Mapping[str, str]

    @property
    def path(self) -> str:
        return str(self.folder)

    def copy_in(self, file: Path, name: str) -> None:
        shutil.copyfile(file, self.folder / name)

    def run(self, argv: Sequence[str], log: Log, timeout: float | None = None) -> Finished:
        # Nothing is written to this pipe. It closes if this process is killed, and the step then stops itself.
        variables = {**self.variables, "TORCHMATRIX_LIFELINE": "1"}
        return process.run(argv, log, env=variables, cwd=self.folder, timeout=timeout, stdin=subprocess.PIPE)

    def attach(self, argv: Sequence[str]) -> int:
        return process.run_attached(argv, self.variables)

    def copy_out(self, name: str, file: Path) -> None:
        shutil.copyfile(self.folder / name, file)


def _variables(folder: Path, access: Access) -> dict[str, str]:
    if access.mount:
        variables = {name: value for name, value in os.environ.items() if not _STEERING.fullmatch(name)}
    else:
        variables = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": str(folder), "USER": "builder", "LANG": "C.UTF-8"}
    if access.network:
        variables |= network.download_variables()
    if access.gpus:
        variables |= {name: os.environ[name] for name in ("CUDA_VISIBLE_DEVICES",) if name in os.environ}
        # On clusters the driver is often found through this variable alone.
        searched = os.environ.get("LD_LIBRARY_PATH", "").split(":")
        if drivers := [path for path in searched if path and Path(path, "libcuda.so.1").exists()]:
            variables["LD_LIBRARY_PATH"] = ":".join(drivers)
    return variables
