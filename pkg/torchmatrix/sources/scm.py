"""The version that setuptools-scm gives a package. A build gets the files without their history, so it is run here."""

import json
import os
import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.host import process
from torchmatrix.host.cache import scratch_folder
from torchmatrix.sources.git import git_program, git_variables
from torchmatrix.sources.package import ScmVersion, read_pyproject, table
from torchmatrix.sources.script import Script

# The options that decide the version. The others say where it is written, which the build does for itself.
_OPTIONS = {
    *("version_scheme", "local_scheme", "tag_regex", "git_describe_command", "fallback_version", "normalize"),
    *("parentdir_prefix_version", "parse", "version_cls"),
}
_HATCH_NAMES = {"tag-pattern": "tag_regex", "fallback-version": "fallback_version"}
_PROGRAM = "import json, sys, setuptools_scm; print(setuptools_scm.get_version(**json.loads(sys.argv[1])))"
_FIX = "To choose it yourself, set SETUPTOOLS_SCM_PRETEND_VERSION in `build.env` or with --env"


@dataclass(frozen=True)
class _Options:
    given: dict[str, object]
    own_code: list[str]
    """The options that are not passed on, because they would run the project's code outside its build."""


def scm_version(folder: Path, checkout: Path) -> ScmVersion:
    """The version of the package in `folder`. `checkout` is the same folder before any patch, with its history."""
    options = _read_options(folder)
    arguments = {"root": str(checkout), "fallback_root": str(checkout), "search_parent_directories": True}
    variables = {
        name: value
        for name, value in git_variables().items()
        if not re.match("SETUPTOOLS_SCM|VCS_VERSIONING|SOURCE_DATE_EPOCH", name)
    }
    variables["PATH"] = os.pathsep.join([os.path.dirname(git_program()), variables.get("PATH", "")])
    with scratch_folder() as scratch:
        argv = [sys.executable, "-W", "ignore", "-c", _PROGRAM, json.dumps(arguments | options.given)]
        finished = process.run(argv, env=variables, cwd=scratch)
    if finished.code:
        said = next(iter(re.findall(r"(?m)^\w*Error: (.*)", finished.tail)[-1:]), finished.tail[-200:])
        return ScmVersion("0.0.0", f"its version is 0.0.0, since setuptools-scm found none ({said}). {_FIX}")
    version = finished.tail.rpartition("\n")[2]
    if options.own_code:
        ignored = ", ".join(options.own_code)
        return ScmVersion(version, f"its version {version} leaves out the project's own code for {ignored}. {_FIX}")
    return ScmVersion(version)


def _read_options(folder: Path) -> _Options:
    tools = table(read_pyproject(folder), "tool")
    hatch = table(table(tools, "hatch"), "version")
    named = {
        **table(tools, "setuptools_scm"),
        "git_describe_command": table(table(table(tools, "setuptools_scm"), "scm"), "git").get("describe_command")
        or table(tools, "setuptools_scm").get("git_describe_command"),
        **table(hatch, "raw-options"),
        **{new: hatch[old] for old, new in _HATCH_NAMES.items() if old in hatch},
        **Script(folder / "setup.py").scm_options(),
    }
    wanted = {name: value for name, value in named.items() if name in _OPTIONS and value is not None}
    given = {name: value for name, value in wanted.items() if _is_data(name, value)}
    return _Options(given, sorted(wanted.keys() - given.keys()))


def _is_data(name: str, value: object) -> bool:
    if name == "git_describe_command":
        words = shlex.split(value) if isinstance(value, str) else value
        return isinstance(words, list) and words[:2] == ["git", "describe"]
    if name in ("version_scheme", "local_scheme"):
        # With a colon, it names a function to import.
        return isinstance(value, str | list) and ":" not in str(value)
    return name not in ("parse", "version_cls") and isinstance(value, str | bool)
