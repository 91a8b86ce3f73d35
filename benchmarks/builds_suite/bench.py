"""The builds that the cases are made of: the tool's, and the project's own."""

import json
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from builds_suite.clock import Cost, cost_of
from stock import TORCHMATRIX, stock_variables
from torchmatrix.files.atomic import remove_tree
from torchmatrix.matrix.project import read_project
from torchmatrix.pipeline.building.compiler_cache import PackageCache
from torchmatrix.sources.source import open_source

STOCK_WHEEL = ["python", "setup.py", "bdist_wheel"]


@dataclass(frozen=True)
class Row:
    case: str
    stock: float | None
    ours: float
    """CPU seconds, unless the case says otherwise."""
    target: float | None = None
    """The speed-up to reach or, without a stock figure, the most that it may take."""
    note: str = ""
    faults: list[str] = field(default_factory=list)
    """What is wrong with the result, whatever the time."""
    profile: dict[str, float] = field(default_factory=dict)
    report: dict = field(default_factory=dict)
    """What report.json says of it outside `rows`."""

    @property
    def misses(self) -> list[str]:
        is_slow = self.target and (self.stock / self.ours < self.target if self.stock else self.ours > self.target)
        return [f"{self.case}: {fault}" for fault in [*self.faults, *["too slow"] * bool(is_slow)]]


@dataclass(frozen=True)
class Bench:
    out: Path
    cuda: str
    torch: str
    python: str
    archs: list[str]
    jobs: int
    reuse_plain: bool

    def project(self, name: str, run: str, keys: dict, rows: Sequence[dict] = ({},)) -> Path:
        """A new folder with a matrix, whose environments are installed, so that no build pays for that."""
        folder = self.out / name / run
        remove_tree(folder)
        folder.mkdir(parents=True)
        combinations = [{"cuda": self.cuda, "torch": self.torch, "python": self.python} | row for row in rows]
        (folder / "matrix.yaml").write_text(json.dumps({"archs": self.archs, **keys, "combinations": combinations}))
        print(f"{name}: {run}", file=sys.stderr, flush=True)
        for each in self.ids(folder):
            cost_of([*TORCHMATRIX, "shell", each, "--", "python", "-c", "import torch.utils.cpp_extension"], folder)
        return folder

    def with_one_arch(self) -> "Bench":
        return replace(self, archs=self.archs[-1:])

    def ids(self, folder: Path) -> list[str]:
        plan = cost_of([*TORCHMATRIX, "plan", "--all", "--json"], folder).output
        return [each["id"] for each in json.JSONDecoder().raw_decode(plan[plan.index("{") :])[0]["combinations"]]

    def command(self, *flags: str) -> list[str]:
        return [*TORCHMATRIX, "build", "--all", "--jobs", str(self.jobs), "--timeout", "600", *flags]

    def build(self, folder: Path, *flags: str) -> Cost:
        return cost_of(self.command(*flags), folder)

    def forget(self, name: str) -> None:
        remove_tree(PackageCache(self.cuda, name).folder)

    def checkout(self, release: str, folder: Path) -> Path:
        """A copy of its sdist, in the folder of a matrix."""
        remove_tree(folder / "source")
        return shutil.copytree(open_source(read_project(f"pypi:{release}"), folder).tree.root, folder / "source")

    def stock(self, folder: Path) -> dict[str, str]:
        """The variables for the project's own build, in the environment of the folder's matrix."""
        return stock_variables(folder, [], self.archs, self.jobs)

    def once(self, name: str, run: str, measure: Callable[[], Cost]) -> Cost:
        """A stock build, which `--reuse-plain` takes from an earlier run."""
        file = self.out / name / f"{run}.json"
        if not (self.reuse_plain and file.exists()):
            file.write_text(json.dumps(asdict(measure())))
        return Cost(**json.loads(file.read_text()))


def build_report(folder: Path, cost: Cost) -> dict:
    record = record_in(folder)
    kept = {"wheel": str(record["wheel"]), "compile_cpu_seconds": record["compile_cpu_seconds"]}
    return kept | {"cpu_seconds": cost.cpu_seconds, "seconds": cost.seconds, "files": record["files"]}


def record_in(folder: Path) -> dict:
    (file,) = folder.glob("dist/*/*/build.json")
    record = json.loads(file.read_text())
    return record | {"wheel": file.with_name(record["wheel"])}
