"""Find and fetch the sdist of a release on PyPI."""

from html.parser import HTMLParser
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import unquote, urldefrag, urljoin

from packaging.utils import InvalidSdistFilename, parse_sdist_filename
from packaging.version import InvalidVersion, Version

from torchmatrix import network
from torchmatrix.compat.versions import nearest
from torchmatrix.download import download
from torchmatrix.errors import BadInput, CheckFailed, MachineLacks
from torchmatrix.matrix.project import PypiProject
from torchmatrix.storage import file_sha256


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.found += [value for name, value in attrs if tag == "a" and name == "href" and value]


def fetch_sdist(project: PypiProject, folder: Path) -> Path:
    page = f"{_index().rstrip('/')}/{project.name}/"
    try:
        download(page + "index.html" * page.startswith("file:"), folder / "page", {"Accept": "text/html"})
        url, fragment = urldefrag(urljoin(page, _link(project, (folder / "page").read_text(errors="replace"))))
        download(url, archive := folder / "sdist")
    except OSError as error:
        if isinstance(error, HTTPError) and error.code == 404:
            raise BadInput(f"the index has no project {project.name}", "Check its name.") from error
        cause = network.redact(f"cannot download {project}: {getattr(error, 'reason', error)}")
        raise MachineLacks(cause, "Check the network, or name a mirror in PIP_INDEX_URL.") from error
    if fragment.startswith("sha256=") and fragment[7:] != file_sha256(archive):
        raise CheckFailed(f"the sdist of {project} does not have the hash that the index gives", "Check the mirror.")
    return archive


def _link(project: PypiProject, page: str) -> str:
    links = _Links()
    links.feed(page)
    sdists = {}
    for link in links.found:
        try:
            sdists[parse_sdist_filename(unquote(urldefrag(link).url.rpartition("/")[2]))[1]] = link
        except InvalidSdistFilename:
            continue
    try:
        return sdists[Version(project.version)]
    except (KeyError, InvalidVersion):
        guess = f"The nearest that has one is {nearest(project.version, map(str, sdists))}. " if sdists else ""
        fix = guess + "Or name its repository: git+URL@REF."
        raise BadInput(f"the index has no sdist of {project.name} {project.version}", fix) from None


def _index() -> str:
    from distlib.locators import default_locator  # type: ignore[import-untyped]

    return network.pypi_mirror() or str(default_locator.locators[-1].base_url)
