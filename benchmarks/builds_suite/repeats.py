"""What people do after the first build, on one small project. The stock side is its own setup.py, with no wrapper."""

import json
import statistics
from pathlib import Path

from builds_suite.bench import STOCK_WHEEL, Bench, Row, build_report, record_in
from builds_suite.clock import Cost, cost_of, cpu_seconds_until
from stock import TORCHMATRIX

NAME = "spatial-correlation-sampler"
RELEASE = f"{NAME}==0.5.0"
KEYS = {"project": f"pypi:{RELEASE}"}
TORCHES, PYTHONS = ("2.5.0", "2.5.1", "2.6.0"), ("3.10", "3.11", "3.12")

_KERNEL, _LINE = "Correlation_Module/correlation_cuda_kernel.cu", "prod_sum[thread] += v1 * v2;"
_IN_PLACE = "python setup.py build_ext --inplace"
_IMPORT = "cd Correlation_Module && python -c 'import torch, spatial_correlation_sampler_backend'"


def stock_wheel(bench: Bench, torch: str = "", python: str = "") -> Cost:
    row = {"torch": torch or bench.torch, "python": python or bench.python}
    run = f"stock-torch{row['torch']}-py{row['python']}"

    def measure() -> Cost:
        folder = bench.project(NAME, run, KEYS, [row])
        return cost_of(STOCK_WHEEL, bench.checkout(RELEASE, folder), bench.stock(folder))

    return bench.once(NAME, run, measure)


def first_build(bench: Bench, keys: dict = KEYS) -> tuple[Path, Cost]:
    bench.forget(NAME)
    return (folder := bench.project(NAME, "first", keys)), bench.build(folder)


def edits(bench: Bench) -> list[Row]:
    """Both sides have built the project once. The audit, which ends our build, loads the module."""
    bench, copies = bench.with_one_arch(), []
    for run in ("edit-stock", "edit"):
        folder = bench.project(NAME, run, KEYS)
        copies.append(bench.checkout(RELEASE, folder))
    stock, ours = copies
    variables = bench.stock(stock.parent)
    matrix = json.loads((ours.parent / "matrix.yaml").read_text())
    (ours.parent / "matrix.yaml").write_text(json.dumps(matrix | {"project": "source"}))
    bench.forget(NAME)
    text = (ours / _KERNEL).read_text()

    def write(line: str) -> None:
        for copy in copies:
            (copy / _KERNEL).write_text(text.replace(_LINE, line))

    def both(line: str, case: str = "", target: int | None = None) -> Row:
        write(line)
        theirs = cost_of(["sh", "-c", f"{_IN_PLACE} && {_IMPORT}"], stock, variables)
        cost = bench.build(ours.parent)
        return Row(case, theirs.cpu_seconds, cost.cpu_seconds, target, profile=cost.profile)

    both(_LINE)
    rows = [
        both("prod_sum[thread] -= v1 * v2;", "one line of a kernel edited, one arch, until it imports", 10),
        both("const auto both = v1 * v2;\nprod_sum[thread] += both;", "the same, with a line and a name added"),
    ]
    write("prod_sum[thread] += v1 * no_such_name;")
    said = r"error.*no_such_name"
    theirs = cpu_seconds_until(said, _IN_PLACE.split(), stock, variables)
    ours_until = cpu_seconds_until(said, bench.command(), ours.parent)
    return [*rows, Row("a compile error, one arch, until its message", theirs, ours_until, 1)]


def one_more_arch(bench: Bench) -> list[Row]:
    whole, cold = first_build(bench)
    digest = record_in(whole)["sha256"]
    first_build(bench, KEYS | {"archs": bench.archs[:-1]})
    added = bench.build(folder := bench.project(NAME, "one-more-arch", KEYS))
    faults = [] if record_in(folder)["sha256"] == digest else ["its bytes are not a cold build's"]
    case = f"{bench.archs[-1]} added to {len(bench.archs) - 1} archs, against our own cold build"
    note = "other bytes" if faults else "the same bytes"
    return [Row(case, cold.cpu_seconds, added.cpu_seconds, 4, note, faults, added.profile)]


def second_python(bench: Bench) -> list[Row]:
    python = next(each for each in reversed(PYTHONS) if each != bench.python)
    stock = stock_wheel(bench, python=python)
    first_build(bench)
    second = bench.build(folder := bench.project(NAME, "second-python", KEYS, [{"python": python}]))
    report = build_report(folder, second)
    return [Row("a second Python", stock.cpu_seconds, second.cpu_seconds, 12, profile=second.profile, report=report)]


def python_file(bench: Bench) -> list[Row]:
    folder, _ = first_build(bench)
    source = bench.checkout(RELEASE, folder)
    (source / "setup.py").write_text((source / "setup.py").read_text() + "# changed\n")
    changed = bench.build(folder := bench.project(NAME, "python-file", {"project": str(source)}))
    return [Row("one Python file changed", None, changed.cpu_seconds, 20, report=build_report(folder, changed))]


def whole_matrix(bench: Bench) -> list[Row]:
    stock = sum(stock_wheel(bench, torch, python).cpu_seconds for torch in TORCHES for python in PYTHONS)
    bench.forget(NAME)
    ours = bench.build(bench.project(NAME, "matrix", KEYS, [{"torch": TORCHES, "python": PYTHONS}]))
    return [Row("3 torch versions x 3 Pythons, cold", stock, ours.cpu_seconds, 8, profile=ours.profile)]


def latency(bench: Bench) -> list[Row]:
    bench.build(folder := bench.project(NAME, "latency", KEYS))
    entries = (f"- {{cuda: 13.0, torch: 3.{n // 50}.{n % 50}, image: own}}\n" for n in range(2000))
    (folder / "large.yaml").write_text("combinations:\n" + "".join(entries))
    cases = [
        ("nothing changed", ["build"], 0.4),
        ("`plan`", ["plan"], 0.25),
        ("`plan` of 2,000 combinations", ["plan", "--matrix", "large.yaml"], 2),
    ]

    def median(arguments: list[str]) -> float:
        return statistics.median(cost_of([*TORCHMATRIX, *arguments], folder).seconds for _ in range(9))

    return [Row(f"{case}, wall time", None, median(arguments), target) for case, arguments, target in cases]
