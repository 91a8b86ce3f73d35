"""Time builds of public extensions against their stock builds, and compare every kernel. See docs/speed.md."""

import argparse
import json
import os
import platform
import resource
import statistics
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from torchmatrix.files.atomic import remove_tree
from torchmatrix.matrix.project import read_project
from torchmatrix.pipeline.building.compiler_cache import REMOTE, PackageCache
from torchmatrix.sources.source import open_source
from torchmatrix.wheels.kernels import DATA, code_differences, wheel_code

REPOSITORY = Path(__file__).parents[1]
PROJECTS = {"torchsort": "0.1.10", "spatial-correlation-sampler": "0.5.0", "torch-scatter": "2.1.2"}
OPS = "torchmatrix-ops"
ARCHS = ["sm_52", "sm_61", "sm_70", "sm_75", "sm_80", "sm_86", "sm_89", "sm_90"]
CUDA, TORCH, PYTHON = "12.4", "2.6.0", "3.11"
SECOND_TORCH, SECOND_PYTHON = "2.5.1", "3.12"
LINES = ("second-python", "python-file")


@dataclass(frozen=True)
class Build:
    wheel: str
    compile_cpu_seconds: float
    """Of the compilers and the wrapper, with pruning, failed attempts and cache look-ups."""
    cpu_seconds: float
    """Of the whole command, with setup.py, the audit, and installing an environment if it was missing."""
    seconds: float
    files: list[dict]


@dataclass(frozen=True)
class Bench:
    out: Path
    archs: list[str]
    jobs: int

    def build(self, name: str, run: str, project: dict, *flags: str, torch=TORCH, python=PYTHON) -> Build:
        folder = self.out / name / run
        remove_tree(folder)
        folder.mkdir(parents=True)
        combination = {"cuda": CUDA, "torch": torch, "python": python}
        (folder / "matrix.yaml").write_text(json.dumps({**project, "archs": self.archs, "combinations": [combination]}))
        print(f"{name}: {run}", file=sys.stderr, flush=True)
        argv = [sys.executable, "-m", "torchmatrix", "build", "--jobs", str(self.jobs), "--timeout", "600", *flags]
        variables = {key: value for key, value in os.environ.items() if key != REMOTE}
        started, before = time.monotonic(), _children_cpu()
        done = subprocess.run(argv, cwd=folder, env=variables, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{name}: the {run} build failed\n{done.stderr}")
        (file,) = folder.glob("dist/*/*/build.json")
        record = json.loads(file.read_text())
        cpu, seconds = round(_children_cpu() - before, 1), round(time.monotonic() - started, 1)
        build = Build(
            str(file.with_name(record["wheel"])), record["compile_cpu_seconds"], cpu, seconds, record["files"]
        )
        (folder / "measured.json").write_text(json.dumps(asdict(build)))
        return build

    def project(self, name: str, version: str, lines: list[str], reuse_plain: bool) -> dict:
        project = {"project": f"pypi:{name}=={version}"}
        earlier = self.out / name / "plain/measured.json"
        reused = reuse_plain and earlier.exists()
        plain = Build(**json.loads(earlier.read_text())) if reused else self.build(name, "plain", project, "--plain")
        remove_tree(PackageCache(CUDA, name).folder)
        builds = {"plain": plain, "fast": self.build(name, "fast", project)}
        if "python-file" in lines:
            builds["python-file"] = self.build(
                name, "python-file", {**project, "build": {"patches": [self._patch(name, project["project"])]}}
            )
        if "second-python" in lines:
            builds["second-python"] = self.build(name, "second-python", project, python=SECOND_PYTHON)
        stock, fast = (wheel_code(Path(builds[run].wheel)) for run in ("plain", "fast"))
        return {
            "name": name,
            "plain_is_from_an_earlier_run": reused,
            "speedup": round(plain.compile_cpu_seconds / builds["fast"].compile_cpu_seconds, 2),
            "kernels": sum(len(copies) for (_, _, kernel), copies in stock.items() if kernel != DATA),
            "differences": code_differences(stock, fast),
            "builds": {run: asdict(build) for run, build in builds.items()},
        }

    def second_torch(self) -> dict:
        project = {"project": str(REPOSITORY), "subdirectory": "pkg/ops"}
        remove_tree(PackageCache(CUDA, OPS).folder)
        self.build(OPS, "first-torch", project)
        second = self.build(OPS, "second-torch", project, torch=SECOND_TORCH)
        kernels = [file for file in second.files if file["file"].endswith(".cu")]
        again = [file["file"] for file in kernels if "cached" not in file["how"]]
        return {"kernel_files": len(kernels), "compiled_again": again}

    def _patch(self, name: str, project: str) -> str:
        """One that adds a line to setup.py."""
        root = open_source(read_project(project), self.out).tree.root
        first, second = (root / "setup.py").read_text().splitlines()[:2]
        patch = self.out / name / "one-line.patch"
        patch.write_text(f"--- a/setup.py\n+++ b/setup.py\n@@ -1,2 +1,3 @@\n {first}\n+# changed\n {second}\n")
        return str(patch)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def misses(report: dict) -> list[str]:
    """The targets that were not met."""
    found = []
    for project in report["projects"]:
        name, builds = project["name"], project["builds"]
        found += [f"{name}: {difference}" for difference in project["differences"]]
        if not project["kernels"]:
            found.append(f"{name}: there were no kernels to compare")
        if project["speedup"] < 1.5:
            found.append(f"{name}: under 1.5x")
        if "second-python" in builds and _ratio(builds, "second-python") < 5:
            found.append(f"{name}: a second Python is under 5x")
        if "python-file" in builds and builds["python-file"]["cpu_seconds"] >= 20:
            found.append(f"{name}: a change to one Python file takes 20 s or more")
    if report["projects"] and report["geometric_mean"] < 2.5:
        found.append("the geometric mean is under 2.5x")
    if ops := report.get("second_torch"):
        found += [f"{OPS}: a second torch compiled {file} again" for file in ops["compiled_again"]]
        found += [] if ops["kernel_files"] else [f"{OPS}: no kernel file was built"]
    return found


def _ratio(builds: dict, run: str) -> float:
    return builds["plain"]["compile_cpu_seconds"] / builds[run]["compile_cpu_seconds"]


def print_report(report: dict) -> None:
    print(
        "| Project | Build | Compile CPU s | Against plain | Whole command: CPU s | wall s |\n|---|---|--:|--:|--:|--:|"
    )
    for project in report["projects"]:
        for run, build in project["builds"].items():
            times = f"{build['compile_cpu_seconds']:.0f} | {_ratio(project['builds'], run):.1f}x"
            print(f"| {project['name']} | {run} | {times} | {build['cpu_seconds']:.0f} | {build['seconds']:.0f} |")
    print()
    for project in report["projects"]:
        earlier = "; the plain build is from an earlier run" if project["plain_is_from_an_earlier_run"] else ""
        print(f"{project['name']}: {len(project['differences'])} of {project['kernels']} kernels differ{earlier}")
    if report["projects"]:
        print(f"geometric mean: {report['geometric_mean']:.2f}x")
    if ops := report.get("second_torch"):
        print(
            f"{OPS}: a second torch compiled {len(ops['compiled_again'])} of {ops['kernel_files']} kernel files again"
        )
    for miss in misses(report):
        print(f"missed: {miss}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    names = f"of {', '.join([*PROJECTS, OPS])}, or NAME==VERSION for any other project on PyPI; default: those four"
    parser.add_argument("names", nargs="*", metavar="NAME", help=names)
    parser.add_argument("--archs", nargs="+", default=ARCHS)
    parser.add_argument("--out", type=Path, default=Path("build/bench"), help="for the wheels and report.json")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--skip", nargs="+", choices=LINES, default=[])
    parser.add_argument("--reuse-plain", action="store_true", help="take the plain builds that --out already holds")
    options = parser.parse_args()
    wanted = {}
    for name, _, version in (word.partition("==") for word in options.names or [*PROJECTS, OPS]):
        if not (version or name in PROJECTS or name == OPS):
            parser.error(f"{name} needs a version: {name}==VERSION")
        wanted[name] = version or PROJECTS.get(name, "")
    bench = Bench(options.out.resolve(), options.archs, options.jobs)
    lines = [line for line in LINES if line not in options.skip]
    projects = [bench.project(name, version, lines, options.reuse_plain) for name, version in wanted.items() if version]
    report = {
        "machine": {"platform": platform.platform(), "cores": os.cpu_count(), "load": os.getloadavg()[2]},
        "archs": bench.archs,
        "projects": projects,
        "geometric_mean": statistics.geometric_mean(each["speedup"] for each in projects) if projects else None,
        "second_torch": bench.second_torch() if OPS in wanted else None,
    }
    (bench.out / "report.json").write_text(json.dumps(report, indent=2) + "\n")
    print_report(report)
    return 1 if misses(report) else 0


if __name__ == "__main__":
    sys.exit(main())
