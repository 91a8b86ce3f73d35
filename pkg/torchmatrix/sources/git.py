"""Fetch one commit of a repository, with its submodules."""

import re
import shutil
from pathlib import Path

from torchmatrix import network, process
from torchmatrix.errors import BadInput, MachineLacks
from torchmatrix.matrix.project import GitProject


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
            return parsed.tail
    raise BadInput(f"{project}: there is no such branch, tag or commit", "List them with `git ls-remote URL`.")


def check_out(project: GitProject, commit: str, target: Path) -> None:
    target.mkdir()
    _git(project, target, "init", "--quiet")
    _git(project, target, "remote", "add", "--", "origin", project.url)
    # Commits and tags but no old files: enough for `git describe`, which gives some projects their version.
    _git(project, target, "fetch", "--quiet", "--tags", "--filter=tree:0", "origin", commit)
    _git(project, target, "-c", "advice.detachedHead=false", "checkout", "--quiet", commit)
    local = ["-c", "protocol.file.allow=always"] if project.url.lower().startswith("file:") else []
    _git(project, target, *local, "submodule", "update", "--quiet", "--init", "--recursive", "--filter=tree:0")
    # The URL may hold a token.
    _git(project, target, "remote", "set-url", "origin", network.redact(project.url))


def describe(root: Path) -> str | None:
    """`v1.2-3-gabcdef0`, or just the commit, if this is a checkout."""
    if shutil.which("git") is None:
        return None
    described = process.run(["git", "describe", "--tags", "--long", "--always", "--abbrev=40"], cwd=root)
    return described.tail if described.code == 0 else None


def _git(project: GitProject, cwd: Path, *arguments: str, check: bool = True) -> process.Finished:
    finished = process.run(["git", *arguments], cwd=cwd, env=network.host_variables() | {"GIT_TERMINAL_PROMPT": "0"})
    if finished.code and check:
        fix = "Check the URL and the revision, and that `git clone` of it works without asking for a password."
        raise MachineLacks(f"cannot fetch {project}: {finished.tail}", fix)
    return finished
