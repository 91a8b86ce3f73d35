"""Time builds of public extensions against their stock builds, and compare every kernel. See docs/speed.md."""

import argparse
import json
import os
import platform
import statistics
import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from builds_suite import caches, cold, repeats
from builds_suite.bench import Bench, Row

PROJECTS = {"torchsort": "0.1.10", "spatial-correlation-sampler": "0.5.0", "torch-scatter": "2.1.2"}
ARCHS = ["sm_52", "sm_61", "sm_70", "sm_75", "sm_80", "sm_86", "sm_89", "sm_90"]
STACKS = {"12.4": ("2.6.0", "3.11", ARCHS), "13.0": ("2.11.0", "3.12", ARCHS[3:])}
"""For each CUDA version, the torch, the Python and the archs."""
COLD_TARGET = 4
CASES: dict[str, Callable[[Bench], list[Row]]] = {
    **{name: partial(cold.cold, release=f"{name}=={version}") for name, version in PROJECTS.items()},
    "edits": repeats.edits,
    "one-more-arch": repeats.one_more_arch,
    "second-python": repeats.second_python,
    "matrix": repeats.whole_matrix,
    "python-file": repeats.python_file,
    "latency": repeats.latency,
    "caches": caches.caches,
    "gsplat": cold.heavy,
    "cluster": cold.cluster,
    cold.OPS: cold.second_torch,
}


def rows_of(name: str, bench: Bench, *, resume: bool) -> list[Row]:
    file = bench.out / f"{name}.json"
    if not (resume and file.exists()):
        rows = CASES[name](bench) if name in CASES else cold.cold(bench, name)
        file.write_text(json.dumps([asdict(row) for row in rows]))
    return [Row(**row) for row in json.loads(file.read_text())]


def mean_of(rows: list[Row]) -> Row:
    stock, ours = (statistics.geometric_mean(getattr(row, side) for row in rows) for side in ("stock", "ours"))
    return Row("cold, the geometric mean of those three", stock, ours, COLD_TARGET)


def print_table(rows: list[Row]) -> None:
    print("| Case | Stock, CPU s | Ours | Speed-up | Target | Note |\n|---|--:|--:|--:|--:|---|")
    for row in rows:
        stock, ratio = (f"{row.stock:,.0f}", f"{row.stock / row.ours:.1f}x") if row.stock else ("", "")
        ours = f"{row.ours:,.0f}" if row.ours >= 10 else f"{row.ours:.2g}"
        target = f"{row.target}{'x' if row.stock else ' s'}" if row.target else ""
        print(f"| {row.case} | {stock} | {ours} | {ratio} | {target}{', missed' * bool(row.misses)} | {row.note} |")


def print_profiles(rows: list[Row]) -> None:
    """The last column is the speed-up that would be left if only the kernels' own compilers took any time."""
    if profiled := [row for row in rows if row.profile]:
        columns = [*profiled[0].profile, "cicc and ptxas alone"]
        print(f"\n| Ours, CPU s | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for row in profiled:
        floor = row.profile["cicc"] + row.profile["ptxas"]
        bound = f"{row.stock / floor:.0f}x" if floor and row.stock else ""
        print(f"| {row.case} | {' | '.join(map(str, row.profile.values()))} | {bound} |")


def projects_report(found: dict[str, list[Row]]) -> dict:
    """The cold builds by project. Their `speedup` counts only the compilers and the wrapper."""
    reports = {name: rows[0].report for name, rows in found.items() if rows[0].report}
    projects = [report for name, report in reports.items() if name in PROJECTS or name not in CASES]
    for project in (each for each in projects if each["name"] == repeats.NAME):
        project["builds"] |= {run: reports[run] for run in ("python-file", "second-python") if run in reports}
    mean = statistics.geometric_mean(each["speedup"] for each in projects) if projects else None
    return {"projects": projects, "geometric_mean": mean, "second_torch": reports.get(cold.OPS)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    names = f"of {', '.join(CASES)}, or NAME==VERSION for a cold build of any project on PyPI; default: all of those"
    parser.add_argument("names", nargs="*", metavar="NAME", help=names)
    parser.add_argument("--cuda", choices=STACKS, default="12.4", help="for 13.0, the default is the cold builds alone")
    parser.add_argument("--archs", nargs="+")
    parser.add_argument("--out", type=Path, default=Path("build/bench"), help="for the wheels and report.json")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--skip", nargs="+", choices=CASES, default=[])
    parser.add_argument("--reuse-plain", action="store_true", help="take the stock builds that --out already holds")
    parser.add_argument("--resume", action="store_true", help="keep the rows that --out already holds")
    options = parser.parse_args()
    default = CASES if options.cuda == "12.4" else PROJECTS
    wanted = [name for name in options.names or default if name not in options.skip]
    if unknown := [name for name in wanted if name not in CASES and "==" not in name]:
        parser.error(f"{unknown[0]} needs a version: {unknown[0]}==VERSION")
    torch, python, archs = STACKS[options.cuda]
    (out := options.out.resolve() / f"cuda-{options.cuda}").mkdir(parents=True, exist_ok=True)
    bench = Bench(out, options.cuda, torch, python, options.archs or archs, options.jobs, options.reuse_plain)
    found = {name: rows_of(name, bench, resume=options.resume) for name in wanted}
    by_project = projects_report(found)
    rows = [row for name in PROJECTS for row in found.pop(name, [])]
    rows += [mean_of(rows)] if len(rows) == len(PROJECTS) else []
    rows += [row for each in found.values() for row in each]
    machine = {"platform": platform.platform(), "cores": os.cpu_count(), "load": os.getloadavg()[2]}
    report = {"machine": machine, "cuda": bench.cuda, "archs": bench.archs, **by_project}
    report["rows"] = [{key: value for key, value in asdict(row).items() if key != "report"} for row in rows]
    (options.out / "report.json").write_text(json.dumps(report, indent=2) + "\n")
    print_table(rows)
    print_profiles(rows)
    misses = [miss for row in rows for miss in row.misses]
    print(*(f"\nmissed: {miss}" for miss in misses), sep="")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
