"""The torch builds and official images that exist today, read from PyPI, PyTorch's index and the registry."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from email.parser import BytesHeaderParser

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version
from unearth import Link, PackageFinder
from unearth.collector import IndexPage, parse_html_page

from torchmatrix.compat import facts
from torchmatrix.compat.versions import cuda_version, order
from torchmatrix.errors import MachineLacks
from torchmatrix.host import network
from torchmatrix.host.cache import scratch_folder
from torchmatrix.host.download import NetworkError, download

_LARGEST_PAGE = 64 << 20
_IMAGE_TAG = re.compile(r"([0-9]+\.[0-9]+\.[0-9]+)-cuda([0-9]+\.[0-9])-cudnn[0-9]+-devel")
# PyPI's torch has no label. Its CUDA is the version of one of these, which it pins.
_RUNTIME = re.compile(r"cuda-toolkit|nvidia-cuda-runtime(-cu[0-9]+)?")


@dataclass
class TorchBuild:
    torch: str
    cuda: str
    pythons: set[str] = field(default_factory=set)
    on_pypi: bool = False


@dataclass(frozen=True)
class _File:
    version: Version
    python: str
    link: Link


def builds_after(torch: str) -> tuple[list[TorchBuild], list[str]]:
    """The CUDA builds for Linux x86_64 of each later final release, and what could not be found out."""
    builds: dict[tuple[str, str], TorchBuild] = {}
    unknown = []

    def add(file: _File, cuda: str) -> TorchBuild:
        build = builds.setdefault((file.version.public, cuda), TorchBuild(file.version.public, cuda))
        build.pythons.add(file.python)
        return build

    if index := network.torch_index():
        for file in _files(index, "TORCHMATRIX_TORCH_INDEX", torch):
            if re.fullmatch(r"cu[12][0-9]{2}", file.version.local or ""):
                add(file, cuda_version(str(file.version.local)))
    else:
        unknown.append("TORCHMATRIX_TORCH_INDEX is `none`, so only PyPI's builds of torch were looked for")
    pypi = PackageFinder(index_urls=filter(None, [network.pypi_mirror()])).sources[0]["url"]
    files = [file for file in _files(pypi, "PIP_INDEX_URL", torch) if not file.version.local]
    for version in dict.fromkeys(file.version for file in files):
        own = [file for file in files if file.version == version]
        # A mirror may serve the metadata of only some files, or of none.
        if cuda := next(filter(None, (_cuda_of(file.link) for file in own)), None) or _bundled_cuda(version):
            for file in own:
                add(file, cuda).on_pypi = True
        else:
            unknown.append(f"the metadata of PyPI's torch {version} is not served, or does not name its CUDA")
    return sorted(builds.values(), key=lambda build: (order(build.torch), order(build.cuda))), unknown


def devel_images(tags: Iterable[str]) -> dict[tuple[str, str], str]:
    """The tag of the official image with nvcc, by torch and CUDA version."""
    matches = filter(None, map(_IMAGE_TAG.fullmatch, sorted(tags)))
    return {(match[1], match[2]): match[0] for match in matches}


def _files(index: str, variable: str, after: str) -> Iterator[_File]:
    url = f"{index.rstrip('/')}/torch/"
    try:
        content = _fetch(url + "index.html" * url.startswith("file:"))
    except NetworkError as error:
        cause = network.redact(f"cannot read the releases of torch from {url}: {error}")
        raise MachineLacks(cause, f"Check the network, or name a mirror in {variable}.") from None
    links = [link for link in parse_html_page(IndexPage(Link(url), content, "latin-1", "text/html")) if link.is_wheel]
    if not links:
        # A proxy's login page must not pass for the news that nothing is new.
        raise MachineLacks(network.redact(f"{url} lists no wheel of torch"), f"Check the proxy, and {variable}.")
    for link in links:
        try:
            name, version, _, tags = parse_wheel_filename(link.filename)
        except InvalidWheelFilename:
            continue
        is_final = re.fullmatch(r"[0-9]\.[0-9]{1,2}\.[0-9]{1,2}", version.public)
        if name == "torch" and is_final and not link.is_yanked and Version(version.public) > Version(after):
            for tag in tags:
                if re.fullmatch(r"cp3[0-9]+", tag.abi) and re.fullmatch(r"(many)?linux\w*_x86_64", tag.platform):
                    yield _File(version, f"3.{tag.abi[3:]}", link)


def _cuda_of(wheel: Link) -> str | None:
    try:
        metadata = BytesHeaderParser().parsebytes(_fetch(f"{wheel.url_without_fragment}.metadata"))
    except NetworkError:
        return None
    for text in metadata.get_all("Requires-Dist", []):
        try:
            need = Requirement(str(text))
        except InvalidRequirement:
            continue
        pins = (re.match(r"[12][0-9]\.[0-9]\b", each.version) for each in need.specifier if each.operator == "==")
        if _RUNTIME.fullmatch(need.name) and (pin := next(pins, None)):
            return pin[0]
    return None


def _bundled_cuda(version: Version) -> str | None:
    on_pypi = {torch: cuda for (torch, cuda), build in facts.builds().items() if build.on_pypi}
    return on_pypi.get(version.public)


def _fetch(url: str) -> bytes:
    with scratch_folder() as scratch:
        download(url, scratch / "page", {"Accept": "text/html, */*;q=0.1"}, limit=_LARGEST_PAGE)
        return (scratch / "page").read_bytes()
