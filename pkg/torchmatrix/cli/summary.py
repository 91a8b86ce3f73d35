"""Print the end of a build or test run: its errors, and then a table or one JSON document."""

from collections.abc import Sequence

from torchmatrix.cli.output import error_fields, print_error, print_table
from torchmatrix.pipeline.results import BuildResult, TestResult


def print_errors(results: Sequence[BuildResult | TestResult]) -> None:
    for result in {id(result.error): result for result in results}.values():
        if result.error:
            variant = result.variant if isinstance(result, TestResult) else None
            print_error(result.error, f"{result.id} as {variant}" if variant else result.id, result.log)


def build_fields(result: BuildResult) -> dict[str, object]:
    built = result.built
    return {
        "id": result.id,
        "package": result.package,
        "status": result.status,
        "wheel": built.wheel if built else None,
        "compile_cpu_seconds": built.record.compile_cpu_seconds if built and result.status == "built" else 0.0,
        "engine": built.record.engine if built else None,
        "log": result.log,
        "error": error_fields(result.error),
    }


def test_fields(result: TestResult) -> dict[str, object]:
    run = result.run.model_dump() if result.run else {}
    return {
        "id": result.id,
        "package": result.package,
        "status": result.status,
        "gpu": run.get("gpu"),
        "counts": run.get("counts"),
        "variant": result.variant,
        "arch": run.get("arch"),
        "level": run.get("level"),
        "launched": run.get("launched", ()),
        "log": result.log,
        "error": error_fields(result.error),
    }


def print_builds(results: Sequence[BuildResult]) -> None:
    rows = [["combination", "package", "build", "wheel"]]
    print_table(rows + [[r.id, r.package, r.status, str(r.built.wheel) if r.built else ""] for r in results])


def print_tests(results: Sequence[TestResult]) -> None:
    rows = [["combination", "package", "tests", "counts", "GPU", "code that ran"]]
    for result in results:
        run = result.run
        numbers = ", ".join(f"{number} {name}" for name, number in (run and run.counts) or () if number)
        gpu = f"{run.gpu.name} ({run.gpu.arch})" if run and run.gpu else "none"
        code = f"{run.arch} ({run.level})" if run and run.level else "none"
        code += f" of {result.variant}" if result.variant and code == "none" else ""
        rows.append([result.id, result.package, result.status, numbers, gpu, code])
    print_table(rows)
