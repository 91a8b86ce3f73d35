"""Build old extensions from PyPI with plain pip and with `install --from`, and import them. See docs/old-code.md."""

import argparse
import csv
import json
import os
import re
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from uv import find_uv_bin

from stock import TORCHMATRIX, stock_variables
from torchmatrix.files.atomic import remove_tree
from torchmatrix.files.tree import Tree
from torchmatrix.host.cache import cache_folder
from torchmatrix.inside.shared.fatbin import gpu_entries
from torchmatrix.matrix.project import read_project
from torchmatrix.pipeline.installing.imports import NEEDS_GPU
from torchmatrix.sources.source import open_source

TARGET = 0.9
_WHERE = "import importlib, sys, torch; print(importlib.import_module(sys.argv[1]).__file__)"
# Finding a package does not run it, so this imports the compiled module alone.
_WITHOUT_PACKAGE = (
    "import importlib.util as u, sys; top = sys.argv[1].split('.')[0]; "
    "sys.modules[top] = u.module_from_spec(u.find_spec(top)); "
)


@dataclass(frozen=True)
class Release:
    release: str
    module: str
    """A module that holds its GPU code."""
    size: str


@dataclass(frozen=True)
class Outcome:
    works: bool
    said: str
    """The rules that mended it, or why it failed."""
    seconds: float
    changes_results: bool = False


@dataclass(frozen=True)
class Corpus:
    out: Path
    python: str
    torch: str
    arch: str
    jobs: int

    def with_torchmatrix(self, release: Release) -> Outcome:
        folder, started = self._fresh(release, "torchmatrix"), time.monotonic()
        argv = [*TORCHMATRIX, "install", "--from", f"pypi:{release.release}", "--python", folder / "venv", "--json"]
        argv += ["--arch", self.arch, "--jobs", str(self.jobs), "--verbose"]
        done = _run(argv, folder)
        needs_flag = "--allow-changed-results" in done.stdout
        if needs_flag:
            done = _run([*argv, "--allow-changed-results"], folder)
        fault = json.loads(done.stdout)["error"]["cause"] if done.returncode else self._fault(release, folder)
        rules = sorted(set(re.findall(r"adjusted: .* \[([\w-]+)\]$", done.stderr, re.MULTILINE)))
        return _ended(folder, Outcome(not fault, fault or ", ".join(rules), time.monotonic() - started, needs_flag))

    def with_pip(self, release: Release, way: str) -> Outcome:
        """With the same toolkit and gcc, and what a careful user would set, but with no wrapper.

        The way `port` first applies the patch that `torchmatrix port` prints.
        """
        folder, started = self._fresh(release, way, "ninja", "setuptools", "wheel"), time.monotonic()
        variables = stock_variables(folder, ["--python", folder / "venv", "--arch", self.arch], [self.arch], self.jobs)
        _copy(open_source(read_project(f"pypi:{release.release}"), folder).tree, folder / "source")
        if way == "port":
            self._port(release, folder)
        (folder / "constraints.txt").write_text(f"torch=={self.torch}\n")
        pip = [folder / "venv/bin/python", "-m", "pip", "install", "--no-build-isolation", "-c", "constraints.txt"]
        done = _run([*pip, "./source"], folder, variables)
        fault = "it does not install" if done.returncode else self._fault(release, folder)
        return _ended(folder, Outcome(not fault, fault, time.monotonic() - started))

    def _port(self, release: Release, folder: Path) -> None:
        argv = [*TORCHMATRIX, "port", f"pypi:{release.release}", "--python", folder / "venv", "--arch", self.arch]
        with (folder / "port.patch").open("wb") as patch, (folder / "log").open("a") as log:
            subprocess.run([*argv, "--jobs", str(self.jobs)], cwd=folder, stdout=patch, stderr=log)
        # Inside another repository, git would skip the patch's files without a word.
        _run(["git", "apply", "../port.patch"], folder / "source", {"GIT_CEILING_DIRECTORIES": str(folder)})

    def _fresh(self, release: Release, way: str, *tools: str) -> Path:
        """A folder with a venv that has torch and NumPy."""
        folder = self.out / release.release / way
        remove_tree(folder)
        folder.mkdir(parents=True)
        print(f"{release.release}: {way}", file=sys.stderr, flush=True)
        _uv("venv", "--python", self.python, folder / "venv")
        (packages,), (site,) = (venv.glob("lib/python*/site-packages") for venv in (self._base, folder / "venv"))
        subprocess.run(["cp", "--archive", "--link", "--force", f"{packages}/.", site], check=True)
        if tools:
            _uv("pip", "install", "--python", folder / "venv/bin/python", *tools)
        return folder

    @cached_property
    def _base(self) -> Path:
        """Every venv gets hard links of its packages, with the bytecode that importing them once leaves."""
        base = self.out / "base"
        _uv("venv", "--allow-existing", "--python", self.python, base)
        _uv("pip", "install", "--python", base / "bin/python", f"torch=={self.torch}", "numpy", "pip")
        _run([base / "bin/python", "-c", "import torch.utils.cpp_extension"], base)
        return base

    def _fault(self, release: Release, folder: Path) -> str:
        imported = _run([folder / "venv/bin/python", "-c", _WHERE, release.module], folder)
        if NEEDS_GPU.search(imported.stderr):
            print(f"{release.release}: its package needs a GPU, so only {release.module} is imported", file=sys.stderr)
            imported = _run([folder / "venv/bin/python", "-c", _WITHOUT_PACKAGE + _WHERE, release.module], folder)
        if imported.returncode:
            return f"`import {release.module}` fails: {imported.stderr.strip().splitlines()[-1]}"
        file = Path(imported.stdout.splitlines()[-1])
        binaries = [file] if file.suffix == ".so" else list(file.parent.glob("*.so"))
        # An extension may hold no kernel of its own, and only call one of CUDA's libraries.
        uses_gpu = any(
            gpu_entries(str(each)) or re.search(rb"libcu(fft|blas)\.so", each.read_bytes()) for each in binaries
        )
        return "" if uses_gpu else "it builds without its CUDA part"


def _uv(*arguments: object) -> None:
    options = ["--quiet", "--system-certs", "--cache-dir", cache_folder("downloads/pypi")]
    subprocess.run([find_uv_bin(), *options, *arguments], check=True)


def _run(argv: list, folder: Path, variables: dict[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(argv, cwd=folder, env=os.environ | (variables or {}), capture_output=True, text=True)
    with (folder / "log").open("a") as log:
        log.write(done.stderr + done.stdout)
    return done


def _copy(tree: Tree, folder: Path) -> None:
    folder.mkdir()
    tree.pack(archive := folder.with_suffix(".tar"))
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    archive.unlink()


def _ended(folder: Path, outcome: Outcome) -> Outcome:
    (folder / "outcome.json").write_text(json.dumps(asdict(outcome)))
    return outcome


def _earlier(folder: Path) -> Outcome | None:
    file = folder / "outcome.json"
    return Outcome(**json.loads(file.read_text())) if file.exists() else None


def _cell(outcome: Outcome | None) -> str:
    if outcome is None:
        return "not run"
    if outcome.works:
        return "yes, with --allow-changed-results" if outcome.changes_results else "yes"
    return "no"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="of corpus.tsv; default: all")
    parser.add_argument("--torch", default="2.11.0", help="a version on PyPI, which decides the CUDA version")
    parser.add_argument("--python", default="3.12", help="a version, or an interpreter")
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--out", type=Path, default=Path("build/corpus"), help="for the venvs and the logs")
    parser.add_argument("--skip", nargs="+", choices=("large", "pip", "torchmatrix"), default=[])
    parser.add_argument("--port", action="store_true", help="where plain pip fails, try it on the patch from `port`")
    parser.add_argument("--resume", action="store_true", help="keep the outcomes that --out already holds")
    options = parser.parse_args()
    with Path(__file__).with_suffix(".tsv").open(newline="") as file:
        known = {row["release"].partition("==")[0]: Release(**row) for row in csv.DictReader(file, delimiter="\t")}
    if unknown := set(options.names) - known.keys():
        parser.error(f"corpus.tsv has no {', '.join(sorted(unknown))}")
    releases = [known[name] for name in options.names or known if known[name].size not in options.skip]
    corpus = Corpus(options.out.resolve() / options.torch, options.python, options.torch, options.arch, options.jobs)

    def outcome(release: Release, way: str) -> Outcome | None:
        earlier = _earlier(corpus.out / release.release / way) if options.resume else None
        if earlier or way in options.skip or (way == "port" and not options.port):
            return earlier
        return corpus.with_torchmatrix(release) if way == "torchmatrix" else corpus.with_pip(release, way)

    rows = []
    for release in releases:
        ours, pip = outcome(release, "torchmatrix"), outcome(release, "pip")
        rows.append((release, ours, pip, None if pip and pip.works else outcome(release, "port")))
    print("| Release | Plain pip | Plain pip after `port` | torchmatrix | Rules used, or the error |")
    print("|---|---|---|---|---|")
    for release, ours, pip, ported in rows:
        said = " ".join(ours.said.split()) if ours else ""
        print(f"| {release.release} | {_cell(pip)} | {_cell(ported)} | {_cell(ours)} | {said} |")
    ours_work, pip_works = (sum(bool(row[column] and row[column].works) for row in rows) for column in (1, 2))
    print(
        f"\nOf {len(rows)} on torch {corpus.torch}, {ours_work} work with torchmatrix and {pip_works} with plain pip."
    )
    return 0 if ours_work >= TARGET * len(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
