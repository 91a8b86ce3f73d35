"""Which files of a folder are the project's sources."""

import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec

from torchmatrix.files.archive import leads_inside
from torchmatrix.sources.git import SETTINGS, git_variables

_NEVER = {".git", ".hg", ".svn", ".nox", ".tox", ".eggs", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"}
_BUILT_IN_PLACE = re.compile(r"\.(cpython-[\w-]+|abi3)\.so$|\.pyc$")
# Matches what torchmatrix itself leaves in a project: a bundle, its results, and Dockerfiles.
_OF_A_RUN = re.compile(r"[^/]+\.(pyz|results\.json)|docker/cu[0-9]+-torch[^/]+\.Dockerfile")
_SETUP_FILES = ("setup.py", "pyproject.toml")


def working_files(root: Path, outputs: Collection[Path], include: Collection[str] = ()) -> list[str]:
    """The files that git would not ignore, without earlier builds' output, whose stale objects would be linked."""
    files = sorted(_by_git(root) or _by_ignore_files(root, root, []))
    matches: dict[PurePosixPath, bool] = {PurePosixPath(): True}

    def keeps(folder: PurePosixPath) -> bool:
        if folder not in matches:
            matches[folder] = keeps(folder.parent) and not _is_output(root / folder, outputs)
        return matches[folder]

    own = {output.relative_to(root).as_posix() for output in outputs if output.is_relative_to(root)}
    own |= {file for file in files if _OF_A_RUN.fullmatch(file)}
    kept = (file for file in files if file not in own or file in include)
    return [file for file in kept if keeps(PurePosixPath(file).parent) and not _BUILT_IN_PLACE.search(file)]


def all_files(root: Path) -> list[str]:
    """Everything in an sdist or a fresh checkout, but a build folder that was shipped by mistake.

    A link that leads outside is left out too: it would bring a file of this machine into a stranger's build.
    """
    files: list[str] = []
    for parent, folders, names in os.walk(root):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        folders[:] = [name for name in folders if name != ".git" and not _is_build_folder(Path(parent, name))]
        files += (Path(parent, name).relative_to(root).as_posix() for name in names + links if name != ".git")
    return sorted(file for file in files if not (root / file).is_symlink() or leads_inside(root / file, root))


def _is_output(folder: Path, outputs: Collection[Path]) -> bool:
    if folder in outputs or folder.name in _NEVER or folder.name.endswith(".egg-info"):
        return True
    if (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").is_dir() or _is_build_folder(folder):
        return True
    if (folder / "manifest.json").is_file() and any(folder.glob("records/*.whl.json")):
        # An index that `publish` wrote.
        return True
    builds = (file for kind in ("", "dev/", "debug/") for file in folder.glob(f"{kind}*/*/build.*"))
    return folder.name == "dist" and (any(builds) or _is_package(folder.parent))


def _is_build_folder(folder: Path) -> bool:
    if (folder / "CMakeCache.txt").exists() and not (folder / "CMakeLists.txt").exists():
        return True
    # A package with no compiled code leaves only build/lib.
    made_by_setuptools = ("temp.*", "lib", "lib.*", "bdist.*")
    return (
        folder.name == "build" and _is_package(folder.parent) and any(any(folder.glob(p)) for p in made_by_setuptools)
    )


def _is_package(folder: Path) -> bool:
    return any((folder / name).exists() for name in _SETUP_FILES)


def _by_git(root: Path) -> list[str]:
    """The files as git lists them, including those tracked despite an ignore rule. Empty outside a repository."""
    if shutil.which("git") is None:
        return []
    listing = ["git", *SETTINGS, "-C", str(root), "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    output = subprocess.run(listing, capture_output=True, env=git_variables(), check=False).stdout
    files: list[str] = []
    for name in set(filter(None, os.fsdecode(output).split("\0"))):
        path = root / name
        if path.is_symlink() or path.is_file():
            files.append(name)
        elif path.is_dir() and path != root:
            inner = (_by_git(path) if (path / ".git").exists() else None) or _by_ignore_files(path, path, [])
            files += (f"{name.rstrip('/')}/{file}" for file in inner)
    return files


def _by_ignore_files(root: Path, folder: Path, rules: list[tuple[Path, GitIgnoreSpec]]) -> Iterator[str]:
    if (ignore_file := folder / ".gitignore").is_file():
        rules = [(folder, GitIgnoreSpec.from_lines(_valid_patterns(ignore_file))), *rules]
    for path in folder.iterdir():
        is_folder = path.is_dir() and not path.is_symlink()
        matches = (spec.check_file(path.relative_to(base).as_posix() + "/" * is_folder) for base, spec in rules)
        if next((match.include for match in matches if match.include is not None), False):
            continue
        if is_folder and not _is_output(path, ()):
            yield from _by_ignore_files(root, path, rules)
        elif path.is_symlink() or path.is_file():
            yield path.relative_to(root).as_posix()


def _valid_patterns(ignore_file: Path) -> Iterator[str]:
    """Yield the lines of an ignore file that are valid patterns. git skips the others too."""
    for line in ignore_file.read_text(encoding="utf-8-sig", errors="replace").splitlines():
        try:
            GitIgnoreSpec.from_lines([line])
        except (ValueError, re.error):
            continue
        yield line
