"""What a machine has for building: the toolkit and compiler that a stock build would take, an engine, and disk."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.engines.client import Client
from torchmatrix.engines.cuda_home import nvcc_version
from torchmatrix.errors import MachineLacks
from torchmatrix.host import process
from torchmatrix.host.cache import cache_root

# torch's own CUDA headers include these, so a toolkit needs them all.
_HEADERS = ("cuda_runtime.h", "cublas_v2.h", "cusparse.h", "cusolverDn.h")
_CDI_FOLDERS = ("/etc/cdi", "/var/run/cdi")


@dataclass(frozen=True)
class HostTools:
    cuda_home: str | None
    cuda_home_from: str | None
    """Where `cuda_home` was found: the name of a variable, `PATH` or `default`."""
    nvcc: str | None
    missing_headers: list[str]
    compiler: str
    gcc: str | None
    """The version of gcc. It is None if there is no compiler, and empty if the compiler is not gcc."""
    engine: str | None
    engine_has_gpus: bool
    engine_problems: list[str]
    """The error from each container engine that is installed but does not answer."""
    free_gigabytes: dict[str, float]
    real_home: str | None = None
    """The toolkit that nvcc belongs to, if `cuda_home` has only a link to it or a script that runs it."""


def find_host_tools(engine: str) -> HostTools:
    home, origin = _cuda_home()
    compiler = os.environ.get("CXX") or "c++"
    client, problems = _client(engine)
    folders = [cache_root(), *([client.storage] if client and client.storage else [])]
    return HostTools(
        cuda_home=home,
        cuda_home_from=origin,
        nvcc=nvcc_version(Path(home)) if home else None,
        missing_headers=_missing_headers(Path(home)) if home else [],
        compiler=compiler,
        gcc=_gcc(compiler),
        engine=client.name if client else None,
        engine_has_gpus=bool(client and _has_gpus(client)),
        engine_problems=problems,
        free_gigabytes={str(folder): _free(folder) for folder in folders},
        real_home=_real_home(Path(home)) if home else None,
    )


def _cuda_home() -> tuple[str | None, str | None]:
    """The toolkit that torch.utils.cpp_extension would use, and where that setting comes from."""
    for name in ("CUDA_HOME", "CUDA_PATH"):
        if os.environ.get(name):
            return os.environ[name], name
    if nvcc := shutil.which("nvcc"):
        return os.path.dirname(os.path.dirname(nvcc)), "PATH"
    return ("/usr/local/cuda", "default") if os.path.exists("/usr/local/cuda") else (None, None)


def _real_home(home: Path) -> str | None:
    nvcc = home / "bin/nvcc"
    if _HEADERS[0] not in _missing_headers(home) or not os.access(nvcc, os.X_OK):
        return None
    steps: list[str] = []
    process.run([nvcc.resolve(), "--dryrun", "-E", "-x", "cu", os.devnull], steps.append, timeout=30)
    here = re.search(r"^#\$ _HERE_=(.+)", "\n".join(steps), re.MULTILINE)
    real = Path(here[1].strip()).parent if here else home
    return None if _HEADERS[0] in _missing_headers(real) else str(real)


def _missing_headers(home: Path) -> list[str]:
    folders = [home / "include", home / "targets/x86_64-linux/include"]
    folders += [
        Path(path) for name in ("CPATH", "CPLUS_INCLUDE_PATH") for path in os.environ.get(name, "").split(":") if path
    ]
    return [name for name in _HEADERS if not any(os.path.exists(folder / name) for folder in folders)]


def _gcc(compiler: str) -> str | None:
    if not (words := compiler.split()) or shutil.which(words[0]) is None:
        return None
    macros: list[str] = []
    if process.run([*words, "-dM", "-E", "-x", "c++", os.devnull], macros.append, timeout=30).code:
        return None
    values = dict(re.findall(r"#define (\w+) (\S+)", "\n".join(macros)))
    return "" if "__clang__" in values else ".".join(filter(None, map(values.get, ("__GNUC__", "__GNUC_MINOR__"))))


def _client(engine: str) -> tuple[Client | None, list[str]]:
    problems: list[str] = []
    for name in ("docker", "podman"):
        if engine == name or (engine == "auto" and shutil.which(name)):
            try:
                return Client.connect(name), problems
            except MachineLacks as error:
                problems.append(error.cause)
    return None, problems


def _has_gpus(client: Client) -> bool:
    """Whether the engine is configured to pass GPUs. Trying it out would need an image."""
    if "nvidia" in (client.info.get("Runtimes") or {}) or "nvidia.com" in str(client.info.get("DiscoveredDevices")):
        return True
    if client.is_remote:
        return False
    if client.name == "docker":
        return shutil.which("nvidia-container-runtime-hook") is not None
    return any(any(Path(folder).glob("*nvidia*")) for folder in _CDI_FOLDERS)


def _free(folder: Path) -> float:
    reachable = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    return round(shutil.disk_usage(reachable).free / 10**9, 1)
