"""`ci`: a pipeline that builds a matrix in shards, tests them on GPU runners, and publishes what passed."""

import csv
import json
import os
import re
import shlex
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path
from urllib.parse import unquote, urlsplit

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from torchmatrix.engines.dockerfile import FIRST_LINE
from torchmatrix.errors import BadInput
from torchmatrix.matrix.matrix import Matrix
from torchmatrix.matrix.selectors import shard
from torchmatrix.packages.recipe import requests_for
from torchmatrix.records.build import finished_builds

# Each shard is two jobs, and GitHub allows 256 matrix jobs in a run.
MOST_SHARDS = 100
UNKNOWN_ORIGIN = "$TORCHMATRIX_SOURCE"
_MATRIX = "matrix.yaml"


def own_origin() -> str | None:
    """Where pip got this torchmatrix, if a CI runner can get it there too. The name on PyPI is not ours to use."""
    records = (each.read_text("direct_url.json") for each in distributions(name="torchmatrix"))
    origin = json.loads(next(filter(None, records), "{}"))
    url = urlsplit(origin.get("url", ""))
    if url.scheme == "file" and (path := Path(unquote(url.path))).is_relative_to(Path.cwd()):
        return f"./{path.relative_to(Path.cwd())}".removesuffix("/.")
    if url.scheme != "https" or url.username:
        return None
    vcs = origin.get("vcs_info")
    return f"{vcs['vcs']}+{url.geturl()}@{vcs['commit_id']}" if vcs else str(url.geturl())


def unlocked(matrix: Matrix) -> list[str]:
    """The combinations on which `--locked` would fail, because the lock lacks their image or one of their parts."""
    lock = matrix.lock
    return [
        each.id
        for each in matrix.combinations
        if not (each.image.name in lock.images or "@" in each.image.name)
        or requests_for(each, ()).keys() - lock.combinations.get(each.id, {}).keys()
    ]


def shared_across_shards(matrix: Matrix, shards: int | None, out: Path) -> str | None:
    """A stable-ABI wheel in `out` that several shards would each compile again. Only a build can show one."""
    ids, count = [each.id for each in matrix.combinations], _shard_count(matrix, shards)
    shard_of = {name: number for number in range(count) for name in shard(ids, f"{number + 1}/{count}")}
    records = (built.record for built in finished_builds(out, "*", lambda record: record.torch_range is not None))
    known = (record for record in records if record.id in shard_of and record.built_as in shard_of)
    return next((record.wheel for record in known if shard_of[record.id] != shard_of[record.built_as]), None)


def _shard_count(matrix: Matrix, asked: int | None) -> int:
    return asked or min(len(matrix.combinations), MOST_SHARDS)


@dataclass(frozen=True)
class Pipeline:
    service: str
    install: str
    """What pip installs torchmatrix from."""
    shards: int | None = None
    gpu: bool = True
    all_archs: bool = False
    to: str | None = None
    """Where to publish. The default is the service's Pages."""
    all_or_nothing: bool = False
    pypi: bool = False

    def render(self, matrix: Matrix) -> str:
        path = Path(os.path.relpath(matrix.path)).as_posix()
        self._check(matrix, path)
        named = [] if path == _MATRIX else ["--matrix", path]
        locked = [] if unlocked(matrix) else ["--locked"]
        chosen = shlex.join([*named, "--all", *locked])
        # Without a `default`, that would be the whole matrix on one runner. The first shard is its first combination.
        one = [] if matrix.settings.default else ["--shard", f"1/{len(matrix.combinations)}"]
        is_unknown = self.install == UNKNOWN_ORIGIN
        flags = {"--install": None if is_unknown else self.install, "--shards": self.shards, "--to": self.to}
        again = ["torchmatrix", "ci", self.service, *named]
        again += [word for flag, value in flags.items() if value for word in (flag, str(value))]
        again += ["--no-gpu"] * (not self.gpu) + ["--all-archs"] * self.all_archs
        again += ["--all-or-nothing"] * self.all_or_nothing + ["--pypi"] * self.pypi
        has_tests = bool(matrix.settings.test.command)
        gpu = self.gpu and has_tests
        publish = [
            "torchmatrix",
            "publish",
            *["--only-passed"] * has_tests,
            *["--all-or-nothing"] * self.all_or_nothing,
        ]
        # Jinja gets other delimiters, because GitHub's own expressions use double braces.
        environment = Environment(
            loader=FileSystemLoader(Path(__file__).parent),
            variable_start_string="<<",
            variable_end_string=">>",
            undefined=StrictUndefined,
            trim_blocks=True,
            keep_trailing_newline=True,
        )
        environment.filters["scalar"] = _scalar
        return environment.get_template(f"{self.service}.yml.j2").render(
            again=shlex.join(again),
            shards=_shard_count(matrix, self.shards),
            gpu=gpu,
            pages=not self.to,
            to=shlex.quote(self.to or ""),
            all_or_nothing=self.all_or_nothing,
            pypi=self.pypi,
            action=_action,
            s3=self._is_s3,
            install='pip install "${TORCHMATRIX_SOURCE:?}"'
            if is_unknown
            else f"pip install {shlex.quote(self.install)}",
            is_unknown=is_unknown,
            build=f'torchmatrix build {chosen} --shard "$SHARD" --push-images' + ("" if gpu else " --test"),
            test=f'torchmatrix test {chosen} --shard "$SHARD" --require-gpu' + " --all-archs" * self.all_archs,
            publish=shlex.join(publish),
            check=shlex.join(["torchmatrix", "build", *named, *one, *locked, "--test"]),
            update=shlex.join(["torchmatrix", "update", *named, "--write"]),
            after_update=list(map(shlex.join, _after_update(matrix, named))),
        )

    @property
    def _is_s3(self) -> bool:
        return (self.to or "").startswith("s3://")

    def _check(self, matrix: Matrix, path: str) -> None:
        for flag, value in {"--install": self.install, "--to": self.to, "--matrix": path}.items():
            if value is not None and (not value.isprintable() or "${{" in value or value.strip()[:1] in ("", "-")):
                raise BadInput(f"{value!r} cannot stand in a pipeline", "Give one path, URL or name.", place=flag)
            if value and re.search(r"://[^/@\s]*:[^/@\s]*@", value):
                fix = "Leave it out, and give the runner its credentials as a secret."
                raise BadInput("this holds a password, and a pipeline is committed", fix, place=flag)
        if path.startswith("../"):
            raise BadInput(f"{path} is outside this folder", "Run this at the top of the repository.", place="--matrix")
        if self.all_archs and not self.gpu:
            raise BadInput("--all-archs needs a GPU", "Leave out one of --all-archs and --no-gpu.")
        if self.shards and self.shards > (most := min(len(matrix.combinations), MOST_SHARDS)):
            fix = f"Give at most {most}: a shard needs a combination, and the services limit the jobs of a run."
            raise BadInput(f"{self.shards} shards are too many", fix, place="--shards")


def _after_update(matrix: Matrix, named: list[str]) -> list[list[str]]:
    """The commands that bring the files which were made from the matrix up to date."""
    commands = [["torchmatrix", "lock", *named]] if matrix.lock_path.exists() else []
    folder = matrix.folder / "docker"
    if any(file.read_bytes().startswith(FIRST_LINE.encode()) for file in folder.glob("*.Dockerfile")):
        commands += [["torchmatrix", "dockerfiles", *named], ["git", "add", "--", os.path.relpath(folder)]]
    return commands


def _action(name: str) -> str:
    """One of GitHub's own actions, by the commit of its release. A tag could be moved."""
    with Path(__file__).with_name("actions.csv").open(encoding="utf-8", newline="") as file:
        row = next(row for row in csv.DictReader(file) if row["action"] == f"actions/{name}")
    return f"{row['action']}@{row['commit']} # {row['release']}"


def _scalar(text: str) -> str:
    """The text as a YAML scalar, quoted only where necessary."""
    return json.dumps(text) if re.search(r": | #|:$", text) else text
