"""`install -r FILE`: tell the lines that are CUDA extensions from those that any installer can take."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torchmatrix.errors import BadInput, TorchmatrixError
from torchmatrix.host.cache import scratch_folder
from torchmatrix.interpreter.installed import Installed, read_installed
from torchmatrix.interpreter.probe import Interpreter
from torchmatrix.matrix.project import GitProject, LocalProject, PypiProject, read_project
from torchmatrix.pipeline.installing.from_source import SourceRequest
from torchmatrix.sources.mending import with_packages
from torchmatrix.sources.needs import cuda_folders
from torchmatrix.sources.requirements import Line
from torchmatrix.sources.sdist import release_without_wheel
from torchmatrix.sources.source import Source, open_source


def sort_lines(
    lines: Sequence[Line], template: SourceRequest, interpreter: Interpreter
) -> tuple[list[Requirement], list[SourceRequest]]:
    """The plain requirements, and the projects to build, in the file's order."""
    installed = read_installed(interpreter)
    plain, requests = [], []
    for line in (line for line in lines if not line.marker or line.marker.evaluate(dict(installed.markers))):
        try:
            if isinstance(line.wanted, str):
                found = _located(line, line.wanted, template)
            else:
                found = _from_index(line.wanted, template, interpreter, installed)
        except TorchmatrixError as error:
            error.place = line.place
            raise
        if isinstance(found, Requirement):
            plain.append(found)
        elif found not in requests:
            requests.append(found)
    return plain, requests


def _from_index(
    need: Requirement, template: SourceRequest, interpreter: Interpreter, installed: Installed
) -> Requirement | SourceRequest:
    name = canonicalize_name(need.name)
    is_met = name in installed.packages and need.specifier.contains(installed.packages[name].version, True)
    if is_met or name in (*installed.torch_and_its_own(), "numpy", "torchvision", "torchaudio"):
        return need
    with scratch_folder() as scratch:
        version = release_without_wheel(need, interpreter.python, scratch)
    if version is None:
        return need
    request = replace(template, project=PypiProject(name, version))
    source = _opened(request)
    return request if "." in cuda_folders(source) and _uses_torch(source) else need


def _located(line: Line, location: str, template: SourceRequest) -> Requirement | SourceRequest:
    if location.startswith("file:"):
        location = unquote(urlsplit(location).path)
    is_url = "://" in location
    if location.partition("#")[0].endswith(".whl") or (is_url and not location.startswith("git+")):
        name = line.name or location.rpartition("/")[2].partition("-")[0]
        if not line.name and ".whl" not in location:
            raise BadInput("an archive's URL needs the name of its package", "Write NAME @ URL.")
        return Requirement(f"{name} @ {location if is_url else Path(location).resolve().as_uri()}")
    path, extras = re.fullmatch(r"(.*?)(\[[\w, -]*\])?", location).groups("")  # type: ignore[union-attr]
    try:
        project = read_project(path)
    except ValueError as error:
        raise BadInput(str(error)) from None
    request = replace(template, project=project, editable=line.editable and isinstance(project, LocalProject))
    source, folder = _opened(request), isinstance(project, GitProject) and project.subdirectory
    with_cuda = cuda_folders(source)
    if (folder or ".") in with_cuda or (with_cuda and not folder and "." not in source.package_folders()):
        return request
    url = path if is_url else Path(path).expanduser().resolve().as_uri()
    return Requirement(f"{line.name or source.package(folder or '.').name + extras} @ {url}")


def _opened(request: SourceRequest) -> Source:
    return with_packages(open_source(request.project, Path.cwd()), request.settings.mend.rules({}))


def _uses_torch(source: Source) -> bool:
    package = source.package(".")
    return "torch" in package.imports or not package.backend.startswith("setuptools")
