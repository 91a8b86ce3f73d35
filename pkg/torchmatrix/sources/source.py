"""From `project:` and `patches:` to files on disk."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from torchmatrix.compat import old_code
from torchmatrix.errors import BadInput, CheckFailed, closest
from torchmatrix.files.archive import unpack_sdist
from torchmatrix.files.atomic import file_sha256
from torchmatrix.files.tree import Tree
from torchmatrix.host.cache import cached_folder, scratch_folder
from torchmatrix.matrix.project import GitProject, LocalProject, Project, PypiProject
from torchmatrix.sources import git
from torchmatrix.sources.large_data import LargeData, find_large_data
from torchmatrix.sources.listing import all_files, working_files
from torchmatrix.sources.package import Package, ScmVersion, read_package
from torchmatrix.sources.script import Script
from torchmatrix.sources.siblings import with_siblings


@dataclass(frozen=True)
class Change:
    kind: str
    name: str
    sha256: str
    """A hash of everything that determines the change, such as a patch's text."""
    files: tuple[str, ...] = ()
    """The files that it added, altered or removed."""


@dataclass(frozen=True)
class Source:
    project: Project
    tree: Tree
    revision: str | None = None
    """The commit, or the sdist's SHA-256. It is None for a folder, which is identified by its tree's hash."""
    changes: tuple[Change, ...] = ()
    """What was done to a copy of the fetched files, in order."""
    described: str | None = None
    """What `git describe` says of the checkout."""
    origin: Path | None = None
    """The folder that an edited copy was made from."""
    large_data: tuple[LargeData, ...] = ()

    @property
    def home(self) -> Path:
        """The project's own folder, also where the tree is an edited copy."""
        return self.origin or self.tree.root

    @property
    def commit(self) -> str | None:
        match = re.search(r"[0-9a-f]{40}$", self.described or "")
        return match[0] if match else None

    @property
    def patches(self) -> dict[str, str]:
        """The SHA-256 of each patch, by its file name."""
        return {change.name: change.sha256 for change in self.changes if change.kind == "patch"}

    def package_folders(self) -> list[str]:
        setups = (PurePosixPath(file) for file in self.tree.files)
        return sorted({str(path.parent) for path in setups if path.name in ("setup.py", "pyproject.toml")})

    def what_instead(self) -> str:
        """The advice to give when the project has no package to build."""
        if empty := self.empty_submodules:
            return f"The submodule {empty[0]} is empty; run `git submodule update --init --recursive`."
        for file, text in self._scripts.items():
            if "CUDAExtension(" in text and re.search(r"\bsetup\(", text) and PurePosixPath(file).name != "setup.py":
                return f"{file} is a build script under another name, so its folder must be in `subdirectory`."
        if ignored := self._ignored_setup():
            return f"An ignore rule hides {ignored}. Take that rule out of .gitignore, or `git add --force` the folder."
        if removed := self._removed_ffi():
            return removed
        for file, text in self._scripts.items():
            if "cpp_extension" in text and re.search(r"\bload(_inline)?\(", text):
                return (
                    f"{file} compiles its code when it runs, so there is no wheel to build. Give it the toolchain: "
                    "`torchmatrix shell --python PY -- python SCRIPT.py`."
                )
        return ""

    def _ignored_setup(self) -> str | None:
        """A CUDA setup.py that an ignore rule hides.

        A repository can track one, but its ZIP download does not say so.
        """
        root = self.tree.root
        for path in (path for depth in range(1, 5) for path in sorted(root.glob("*/" * depth + "setup.py"))):
            file = path.relative_to(root).as_posix()
            is_left_over = {"build", "site-packages"}.intersection(PurePosixPath(file).parts)
            if file not in self.tree.files and not is_left_over and "CUDAExtension(" in Script(path).text:
                return file
        return None

    def _removed_ffi(self) -> str:
        """What to say if a script builds with torch.utils.ffi."""
        for file, text in self._scripts.items():
            if re.search(r"torch\.utils\.ffi\b", text):
                ffi = old_code.rules()["ffi"]
                cause = f"{file} uses {ffi.api}, which torch removed; {ffi.last} is the last torch that has it"
                return f"{cause}. {ffi.port}, or set `subdirectory` as `torchmatrix init` does."
        return ""

    @cached_property
    def _scripts(self) -> dict[str, str]:
        return {file: Script(self.tree.root / file).code for file in self.tree.files if file.endswith(".py")}

    @property
    def empty_submodules(self) -> list[str]:
        """The submodules that are empty, as after a clone without --recursive or in a downloaded archive."""
        if ".gitmodules" not in self.tree.files:
            return []
        listed = (self.tree.root / ".gitmodules").read_text(errors="replace")
        paths = re.findall(r"^\s*path\s*=\s*(.*\S)", listed, re.MULTILINE)
        return [path for path in paths if (self.tree.root / path).is_dir() and not self.tree.under([path]).files]

    def package(self, subdirectory: str, place: str = "") -> Package:
        folders = self.package_folders()
        if subdirectory not in folders:
            guess = closest(subdirectory, folders) or ", ".join(folders[:8])
            fix = (
                f"Set `subdirectory` to where one is: {'the top, `.`' if guess == '.' else guess}."
                if folders
                else self.what_instead() or "Check `project`."
            )
            where = "at its top" if subdirectory == "." else f"in {subdirectory}"
            raise BadInput(f"{self.project} has no setup.py or pyproject.toml {where}", fix, place=place)
        package = with_siblings(read_package(self.tree.root, subdirectory), self.tree.root, folders)
        return self._with_history(package)

    def _with_history(self, package: Package) -> Package:
        needs = tuple(map(self._with_history, package.needs))
        history = self.described if package.asks_git else None
        return replace(package, needs=needs, history=history, scm=self._scm_version(package))

    def _scm_version(self, package: Package) -> ScmVersion | None:
        # An sdist states its version, and setuptools-scm reads that in the build.
        if not package.uses_scm or ("PKG-INFO" in self.tree.files and not self.described):
            return None
        from torchmatrix.sources.scm import scm_version

        folder = package.subdirectory
        return scm_version(self.tree.root / folder, self.home / folder)


def open_source(
    project: Project,
    base: Path,
    *,
    pinned: str | None = None,
    outputs: Collection[Path] = (),
    include: Collection[str] = (),
) -> Source:
    """Fetch or list a project's files.

    Relative paths start from `base`, `outputs` are left out, and `include` names large data to keep.
    """
    if isinstance(project, LocalProject):
        return _local(project, (base / Path(project.path).expanduser()).resolve(), outputs, include)
    if isinstance(project, PypiProject):
        return _from_pypi(project, pinned)
    return _from_git(project, pinned)


def _local(project: LocalProject, path: Path, outputs: Collection[Path], include: Collection[str]) -> Source:
    if path.is_dir():
        tree = Tree(path, tuple(working_files(path, [output.resolve() for output in outputs], include)))
        data = find_large_data(tree, include)
        tree = tree.without(each.path for each in data if not each.needed_by)
        return Source(project, tree, described=git.describe(path), large_data=data)
    if not path.is_file():
        raise BadInput(f"there is no {path}", "Name a folder, an sdist, pypi:NAME==VERSION or git+URL@REF.")
    revision = file_sha256(path)
    folder = cached_folder("sources", f"sdist-{revision[:16]}", lambda folder: unpack_sdist(path, folder / "tree"))
    return Source(project, cached_tree(folder), revision)


def _from_pypi(project: PypiProject, pinned: str | None) -> Source:
    def fill(folder: Path) -> None:
        from torchmatrix.sources.sdist import fetch_sdist

        with scratch_folder() as scratch:
            archive = fetch_sdist(project, scratch)
            (folder / "sha256").write_text(file_sha256(archive))
            unpack_sdist(archive, folder / "tree")

    folder = cached_folder("sources", f"{project.name}-{project.version}", fill)
    revision = (folder / "sha256").read_text()
    if pinned and pinned != revision:
        fix = f"If you trust it, run `torchmatrix lock --upgrade`. To download it again, remove {folder}."
        raise CheckFailed(f"the sdist of {project} has the hash {revision}, not the pinned {pinned}", fix)
    return Source(project, cached_tree(folder), revision)


def _from_git(project: GitProject, pinned: str | None) -> Source:
    with scratch_folder() as scratch:
        commit = pinned or git.find_commit(project, scratch)

    def fill(folder: Path) -> None:
        (folder / "described").write_text(git.check_out(project, commit, folder / "tree"), encoding="utf-8")

    folder = cached_folder("sources", f"checkout-{commit}", fill)
    return Source(project, cached_tree(folder), commit, described=(folder / "described").read_text(encoding="utf-8"))


def cached_tree(folder: Path) -> Tree:
    return Tree(folder / "tree", tuple(all_files(folder / "tree")))
