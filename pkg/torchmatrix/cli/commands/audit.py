"""`torchmatrix audit`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.output import print_json, print_table


def audit(
    wheel: Annotated[Path, typer.Argument(metavar="WHEEL", help="Anyone's wheel.")],
    python: options.Python = None,
    as_json: options.Json = False,
) -> None:
    """Show what a wheel holds and needs, without importing it; with --python, whether it fits there."""
    from torchmatrix.cli.findings import print_findings
    from torchmatrix.compat.arch import names
    from torchmatrix.wheels.audit import audit_wheel
    from torchmatrix.wheels.wheel import unpacked

    findings = []
    with unpacked(wheel) as contents:
        found = audit_wheel(contents)
        if python:
            from torchmatrix.diagnose.fit import check_fit
            from torchmatrix.interpreter.extension import wheel_extension
            from torchmatrix.interpreter.probe import find_python, probe_interpreter

            machine = probe_interpreter(find_python(python))
            findings = check_fit(wheel_extension(contents, machine), machine)
    misfits = [finding.evidence for finding in findings if finding.severity == "error"]
    problems = [*found.problems, *misfits]
    needed = sorted({name for binary in found.binaries for name in binary.needed})
    sass, ptx = names(found.code.sass), names(found.code.ptx)
    if as_json:
        fields = {"sass": sass, "ptx": ptx, "glibc": found.glibc, "libraries": needed, "problems": problems}
        fit = {"fits": not misfits if python else None, "findings": list(map(asdict, findings))}
        keys = {"label", "torch", "torch_range", "cuda", "cxx11_abi"}
        builds = [
            build.model_dump(include=keys) | {"sass": names(code.sass), "ptx": names(code.ptx)}
            for build, code in found.builds
        ]
        print_json({"ok": not problems, **fields, "builds": builds, **fit})
    else:
        facts = {"machine code": sass, "PTX": ptx, "glibc": [found.glibc or "unknown"], "libraries": needed}
        rows = [[name, " ".join(values) or "none"] for name, values in facts.items()]
        for build, code in found.builds:
            rows.append(["build", f"torch {build.torch_range or build.torch}, CUDA {build.cuda}: {code}"])
        rows += [["problem", problem] for problem in found.problems] or [["problems", "none"]] * (not misfits)
        print_table(rows + [["fits", f"{'no' if misfits else 'yes'}: {python}"]] * bool(python))
        print_findings(findings)
    raise typer.Exit(1 if problems else 0)
