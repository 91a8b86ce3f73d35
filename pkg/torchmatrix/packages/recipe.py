"""What a combination's environment is made of, part by part.

| Part | From | Holds |
|---|---|---|
| compilers | conda-forge | gcc, binutils, a glibc 2.17 sysroot, ninja, and ccache for a plain `docker run` |
| libstdcxx | conda-forge | gcc 7's libstdc++, which binaries are linked against |
| utilities | conda-forge | make and git, for machines and images that lack them |
| cuda | conda-forge, or NVIDIA's archives for 11.4 to 11.8 | nvcc and the runtime, for the local engine |
| python | conda-forge | for the local engine, and for an image that has another Python or torch |
| torch | PyPI or PyTorch's index | likewise |
| tools | PyPI | setuptools, and what the project needs to build and to test |
| installer | PyPI | the conda client that a Dockerfile runs |
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from torchmatrix.compat import facts
from torchmatrix.compat.versions import brings_curand, cuda_tag, order, python_abi
from torchmatrix.files.atomic import fingerprint
from torchmatrix.matrix.combination import Combination
from torchmatrix.matrix.lockfile import Pins


@dataclass(frozen=True)
class CondaRequest:
    specs: tuple[str, ...]
    glibc: str = "2.17"
    """The glibc of the oldest machine that the packages must run on, so that one lock serves every host and image."""

    @property
    def lines(self) -> list[str]:
        return list(self.specs)


@dataclass(frozen=True)
class PypiRequest:
    specs: tuple[str, ...]
    python: str
    platform: str
    beside_torch: str = ""
    """The specs must suit this torch version, which is itself left out."""
    torch_build: str = ""
    """The folder of PyTorch's index to look in too, like cu118."""
    agrees_with: "PypiRequest | None" = None

    @property
    def lines(self) -> list[str]:
        target = f"# Python {self.python}, {self.platform}"
        target += f", beside torch {self.beside_torch}" if self.beside_torch else ""
        target += f", agreeing with {set_name('tools', self.agrees_with)}" if self.agrees_with else ""
        return [target, *self.specs]


@dataclass(frozen=True)
class RedistRequest:
    """Components of NVIDIA's redistributable archives, like cuda_nvcc."""

    release: str
    specs: tuple[str, ...]

    @property
    def lines(self) -> list[str]:
        return [f"# redistrib_{self.release}.json", *self.specs]


Request = CondaRequest | PypiRequest | RedistRequest

REDIST_LIBRARIES = ("libcublas", "libcurand", "libcusolver", "libcusparse")
"""torch's headers include these libraries' headers. They are always pinned, and downloaded if torch lacks them."""


@dataclass(frozen=True)
class Recipe:
    combination: Combination
    requests: Mapping[str, Request]
    apt: tuple[str, ...] = ()
    pins: Mapping[str, Pins] = field(default_factory=dict)
    """The pins of the parts that have been resolved."""
    digest: str | None = None
    """The digest of the base image, if it is locked."""
    needs: tuple[str, ...] = ()
    """The Python packages that the project asks for. They are among the specs of `tools`."""

    def requests_of(self, parts: Collection[str]) -> dict[str, Request]:
        return {part: request for part, request in self.requests.items() if part in parts}


def set_name(part: str, request: Request) -> str:
    return f"{part}-{fingerprint(request.lines)[:10]}"


def requests_for(combination: Combination, needs: Iterable[str]) -> dict[str, Request]:
    """Every part, in the order in which they can be resolved."""
    cuda, torch, python = combination.cuda, combination.torch, combination.python
    release, build = facts.releases().get(torch), facts.builds().get((torch, cuda))
    # The images before 2.0.1 are Ubuntu 18.04, whose glibc is 2.27.
    platform = "manylinux_2_17" if order(torch) < (2, 0, 1) else "manylinux_2_28"
    # Below 61, setuptools ignores pyproject.toml and builds UNKNOWN-0.0.0.
    setuptools = ",".join(filter(None, ["setuptools>=61", release.setuptools if release else ""]))
    basics = [f"numpy{release.numpy if release else ''}", "packaging", "pip", setuptools, "wheel"]
    tools = PypiRequest(tuple(sorted({*basics, *needs})), python, platform, beside_torch=torch if release else "")
    own_index = "" if build and build.on_pypi else cuda_tag(cuda)
    torch_spec = f"torch=={torch}+{own_index}" if own_index else f"torch=={torch}"
    return {
        **toolchain_requests(cuda, combination.gcc, libraries=[] if brings_curand(torch) else ["libcurand"]),
        "python": CondaRequest((f"python={python}", f"python_abi[build=*_{python_abi(python)}]", "pip")),
        "tools": tools,
        "torch": PypiRequest((torch_spec,), python, platform, torch_build=own_index, agrees_with=tools),
        "installer": PypiRequest(("py-rattler>=0.30,<0.31",), "3.10", "manylinux_2_17"),
    }


def toolchain_requests(cuda: str, gcc: int, *, libraries: Collection[str] = ()) -> dict[str, Request]:
    """The requests for the compilers and CUDA.

    `libraries` are those that torch's headers need and it did not bring, like libcublas.
    """
    requests: dict[str, Request] = {
        "compilers": CondaRequest((f"gxx_impl_linux-64={gcc}", "binutils", "sysroot_linux-64=2.17", "ninja", "ccache")),
        "libstdcxx": CondaRequest(("libstdcxx-ng=7.5",)),
        "utilities": CondaRequest(("git", "make")),
    }
    if order(cuda) >= (12, 0):
        extras = ["cuda-cuobjdump", "cuda-driver-dev", "cuda-profiler-api"] if cuda != "12.0" else []
        extras += [f"{library}-dev" for library in libraries]
        requests["cuda"] = cuda_request(cuda, "cuda-nvcc-impl", "cuda-cudart-dev", *extras)
    elif (toolkit := facts.toolkits().get(cuda)) and toolkit.redist:
        # Before 11.8, cuda_profiler_api.h came with nvprof.
        profiler = "cuda_profiler_api" if order(cuda) >= (11, 8) else "cuda_nvprof"
        components = ("cuda_nvcc", "cuda_cudart", "cuda_cccl", "cuda_cuobjdump", profiler, *REDIST_LIBRARIES)
        requests["cuda"] = RedistRequest(toolkit.redist, components)
    return requests


def cuda_request(cuda: str, *names: str) -> CondaRequest:
    """A request for conda-forge's CUDA packages. From 12.8 some need glibc 2.28, as every torch for them does."""
    return CondaRequest((f"cuda-version={cuda}", *names), "2.28" if order(cuda) >= (12, 8) else "2.17")
