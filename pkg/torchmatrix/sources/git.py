"""Fetch one commit of a repository, with its submodules."""

import re
import shutil
import sys
from pathlib import Path

from torchmatrix.errors import BadInput, MachineLacks
from torchmatrix.files.atomic import remove_tree
from torchmatrix.host import network, process
from torchmatrix.matrix.project import GitProject

# git sets these for its hooks. If a hook runs torchmatrix, they would point our git at the hook's repository.
_OF_ANOTHER_REPOSITORY = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX|NAMESPACE)")
# With these settings a commit always gives the same bytes, and a repository's own settings run no program.
SETTINGS = ("-c", "core.autocrlf=false", "-c", "core.fsmonitor=", "-c", "advice.detachedHead=false")


def git_program() -> str:
    """This machine's git, else conda-forge's."""
    if installed := shutil.which("git"):
        return installed
    if sys.platform != "linux":
        raise MachineLacks("git is needed for `patches` and for git+URL, and is not installed", "Install it.")
    from torchmatrix.packages.conda import conda_prefix
    from torchmatrix.packages.pinning import remembered_pins
    from torchmatrix.packages.recipe import CondaRequest

    return str(conda_prefix("git", remembered_pins(CondaRequest(("git",)), {}), process.discard) / "bin/git")


def git_variables() -> dict[str, str]:
    variables = network.host_variables() | {"GIT_TERMINAL_PROMPT": "0"}
    return {name: value for name, value in variables.items() if not _OF_ANOTHER_REPOSITORY.fullmatch(name)}


def find_commit(project: GitProject, scratch: Path) -> str:
    if re.fullmatch(r"[0-9a-f]{40}", project.ref):
        return project.ref
    refs = (f"refs/tags/{project.ref}^{{}}", f"refs/tags/{project.ref}", f"refs/heads/{project.ref}", project.ref)
    listing = _git(project, scratch, "ls-remote", "--", project.url, *refs).tail
    found = {ref: commit for commit, ref in re.findall(r"^([0-9a-f]{40})\t(.+)$", listing, re.MULTILINE)}
    if commit := next(filter(None, map(found.get, refs)), None):
        return str(commit)
    if re.fullmatch(r"[0-9a-f]{4,39}", project.ref):
        # Only the whole history can tell what an abbreviation stands for.
        _git(project, scratch, "clone", "--quiet", "--bare", "--filter=tree:0", "--", project.url, "history")
        parsed = _git(project, scratch / "history", "rev-parse", "--verify", f"{project.ref}^{{commit}}", check=False)
        if parsed.code == 0:
            return parsed.tail[-40:]
    raise BadInput(f"{project}: there is no such branch, tag or commit", "List them with `git ls-remote URL`.")


def check_out(project: GitProject, commit: str, target: Path) -> str:
    """Check out a commit, and return what `git describe` says of it.

    The history is kept for setuptools-scm, but not the URL, which may hold a token.
    """
    target.mkdir()
    _git(project, target, "init", "--quiet")
    _git(project, target, "remote", "add", "--", "origin", project.url)
    # Commits and tags but no old files: enough for `git describe`, which gives some projects their version.
    _git(project, target, "fetch", "--quiet", "--tags", "--filter=tree:0", "origin", commit)
    _git(project, target, "checkout", "--quiet", commit)
    local = ["-c", "protocol.file.allow=always"] if project.url.lower().startswith("file:") else []
    _git(project, target, *local, "submodule", "update", "--quiet", "--init", "--recursive")
    described = _describe(git_program(), target) or commit
    remove_tree(target / ".git/modules")
    (target / ".git/FETCH_HEAD").unlink(missing_ok=True)
    (target / ".git/config").write_text("[core]\nrepositoryformatversion = 0\nautocrlf = false\n")
    for pointer in list(target.glob("*/**/.git")):
        pointer.unlink()
    return described


def describe(root: Path) -> str | None:
    """`v1.2-3-gabcdef0`, or just the commit, if this is a checkout."""
    installed = shutil.which("git")
    return _describe(installed, root) if installed else None


def _describe(program: str, root: Path) -> str | None:
    argv = [program, *SETTINGS, "describe", "--tags", "--long", "--always", "--abbrev=40"]
    described = process.run(argv, cwd=root, env=git_variables())
    return described.tail.rpartition("\n")[2] if described.code == 0 else None


def _git(project: GitProject, cwd: Path, *arguments: str, check: bool = True) -> process.Finished:
    finished = process.run([git_program(), *SETTINGS, *arguments], cwd=cwd, env=git_variables())
    if finished.code and check:
        if "not our ref" in finished.tail and arguments[0] == "fetch":
            raise BadInput(f"{project}: there is no such commit", "Check it, and that it has been pushed.")
        fix = "Check the URL and the revision, and that `git clone --recursive` works without asking for a password."
        raise MachineLacks(f"cannot fetch {project}: {finished.tail}", fix)
    return finished
