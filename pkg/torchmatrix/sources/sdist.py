"""Find and fetch the sdist of a release on PyPI."""

from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from unearth import Link, PackageFinder, TargetPython
from unearth.collector import IndexPage, parse_html_page

from torchmatrix.compat.versions import nearest, python_abi
from torchmatrix.errors import BadInput, CheckFailed, MachineLacks
from torchmatrix.files.atomic import file_sha256
from torchmatrix.host import network
from torchmatrix.host.download import NetworkError, download
from torchmatrix.matrix.project import PypiProject


def fetch_sdist(project: PypiProject, folder: Path) -> Path:
    """Download the sdist into `folder`.

    The index page is fetched here and only parsed by unearth, which would take a failed request for a project with no
    files.
    """
    finder = PackageFinder(
        index_urls=filter(None, [network.pypi_mirror()]), ignore_compatibility=True, no_binary=[project.name]
    )
    try:
        link = _link(project, finder, _page(finder, project.name, folder))
        download(link.url_without_fragment, archive := folder / "sdist")
    except NetworkError as error:
        if error.status == 404:
            raise BadInput(f"the index has no project {project.name}", "Check its name.") from error
        cause = network.redact(f"cannot download {project}: {error}")
        raise MachineLacks(cause, "Check the network, or name a mirror in PIP_INDEX_URL.") from error
    if link.hash_name == "sha256" and link.hash != file_sha256(archive):
        raise CheckFailed(f"the sdist of {project} does not have the hash that the index gives", "Check the mirror.")
    return archive


def release_without_wheel(need: Requirement, python: str, folder: Path) -> str | None:
    """The version that an installer would take, if it would have to build that from its sdist."""
    return _without_wheel(need.specifier, _files(need, folder), need, python)


def is_for_older_pythons(need: Requirement, python: str, folder: Path) -> bool:
    """Whether it pins a release whose wheels stop before this Python, while the newest release has one for it."""
    links = _files(need, folder)
    pinned = _without_wheel(need.specifier, links, need, python)
    has_wheels = any(link.is_wheel and f"-{pinned}-" in link.filename for link in links)
    return has_wheels and not _without_wheel(SpecifierSet(), links, need, python)


def _files(need: Requirement, folder: Path) -> list[Link]:
    finder = PackageFinder(index_urls=filter(None, [network.pypi_mirror()]))
    try:
        return list(parse_html_page(_page(finder, canonicalize_name(need.name), folder)))
    except NetworkError:
        # The installer will say what is wrong.
        return []


def _without_wheel(allowed: SpecifierSet, links: list[Link], need: Requirement, python: str) -> str | None:
    major, minor = map(int, python.split("."))
    finder = PackageFinder(target_python=TargetPython((major, minor), [python_abi(python)]))
    evaluated = map(finder.build_evaluator(canonicalize_name(need.name)).evaluate_link, links)
    found = [(Version(each.version), each.link.is_wheel) for each in evaluated if each and each.version]
    best = max(allowed.filter(version for version, _ in found), default=None)
    return None if best is None or (best, True) in found else str(best)


def _page(finder: PackageFinder, name: str, folder: Path) -> IndexPage:
    url = f"{finder.sources[0]['url'].rstrip('/')}/{name}/"
    download(url + "index.html" * url.startswith("file:"), folder / "page", {"Accept": "text/html"})
    # Links are ASCII, and Latin-1 can read whatever else the page holds.
    return IndexPage(Link(url), (folder / "page").read_bytes(), "latin-1", "text/html")


def _link(project: PypiProject, finder: PackageFinder, page: IndexPage) -> Link:
    # Prefer .tar.gz and .zip to older formats, and of those the last. Existing locks hold that file's hash.
    links = sorted(parse_html_page(page), key=lambda link: link.filename.endswith((".tar.gz", ".zip")))
    found = map(finder.build_evaluator(project.name, allow_yanked=True).evaluate_link, links)
    sdists = {Version(each.version): each.link for each in found if each and each.version}
    try:
        return sdists[Version(project.version)]
    except (KeyError, InvalidVersion):
        guess = f"The nearest that has one is {nearest(project.version, map(str, sdists))}. " if sdists else ""
        fix = guess + "Or name its repository: git+URL@REF."
        raise BadInput(f"the index has no sdist of {project.name} {project.version}", fix) from None
