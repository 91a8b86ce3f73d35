"""Real git repositories, on this disk."""

import subprocess

from torchmatrix.sources.git import git_program, git_variables

_SETTINGS = ["user.name=Test", "user.email=test@example.invalid", "protocol.file.allow=always", "commit.gpgsign=false"]


def git(folder, *arguments):
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    argv = [git_program(), *settings, *map(str, arguments)]
    return subprocess.check_output(argv, cwd=folder, env=git_variables(), text=True, stderr=subprocess.PIPE).strip()


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def commit(folder, files=None):
    """Everything in the folder, which becomes a repository if it is none. Returns the commit."""
    write_files(folder, files or {})
    if not (folder / ".git").exists():
        git(folder, "init", "--quiet", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "--message", "A change")
    return git(folder, "rev-parse", "HEAD")
