"""What `project:` can name."""

import posixpath
import re
from dataclasses import dataclass
from urllib.parse import parse_qsl


@dataclass(frozen=True)
class LocalProject:
    """A folder or an sdist."""

    path: str

    def __str__(self) -> str:
        return self.path


@dataclass(frozen=True)
class PypiProject:
    name: str
    version: str

    def __str__(self) -> str:
        return f"pypi:{self.name}=={self.version}"


@dataclass(frozen=True)
class GitProject:
    url: str
    ref: str
    subdirectory: str = ""
    """The package that the URL names, as pip's `#subdirectory=` does."""

    def __str__(self) -> str:
        """The project as text, without any credentials in its URL."""
        return f"git+{re.sub(r'(?i)^(https?://)[^/]*@', lambda match: match[1], self.url)}@{self.ref}"


Project = LocalProject | PypiProject | GitProject


def read_project(text: str) -> Project:
    """Parse the value of `project:`. Raises ValueError."""
    text = text.strip()
    if text.lower().startswith("pypi:"):
        match = re.fullmatch(r"\s*([a-z0-9][a-z0-9._-]*)\s*==\s*([0-9][a-z0-9.!_-]*)", text[5:].lower())
        if match is None:
            raise ValueError(f"{text!r} does not name one version; write it like pypi:torchsort==0.1.10")
        return PypiProject(re.sub(r"[-_.]+", "-", match[1]), match[2])
    if text.lower().startswith("git+"):
        text, _, fragment = text.partition("#")
        named = dict(parse_qsl(fragment.replace("+", "%2B")))
        if named.keys() - {"subdirectory", "egg"} or (fragment and not named):
            raise ValueError("after `#`, a git URL takes subdirectory=FOLDER; a branch, tag or commit follows `@`")
        match = re.fullmatch(r"((?:https?|ssh|git|file)://[^/]*/[^@#]+)(?:@(\w[\w./+-]*))?", text[4:], re.IGNORECASE)
        if match is None:
            raise ValueError("this is not a git URL; write it like git+https://github.com/OWNER/REPO@REF")
        folder = posixpath.normpath(named["subdirectory"].strip("/")) if "subdirectory" in named else ""
        return GitProject(match[1], match[2] or "HEAD", folder)
    if "://" in text or text.startswith("git@"):
        raise ValueError("a bare URL is not fetched; write git+https://HOST/OWNER/REPO@REF, or download the archive")
    if not text:
        raise ValueError("it is empty; write `.` for the folder of this file")
    return LocalProject(text.replace("\\", "/"))
