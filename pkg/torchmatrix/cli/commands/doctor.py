"""`torchmatrix doctor`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from torchmatrix.cli import options
from torchmatrix.cli.output import print_json, print_table

if TYPE_CHECKING:
    from torchmatrix.diagnose.host_tools import HostTools
    from torchmatrix.interpreter.probe import Interpreter


def doctor(
    package: Annotated[
        str | None, typer.Argument(metavar="[PACKAGE]", help="An installed extension, by either of its names.")
    ] = None,
    python: options.Python = None,
    engine: options.Engine = options.EngineName.auto,
    as_json: options.Json = False,
) -> None:
    """Say what is wrong with this machine, or with an installed extension, without importing that."""
    from torchmatrix.cli.findings import print_findings
    from torchmatrix.diagnose.fit import check_fit
    from torchmatrix.diagnose.host_tools import find_host_tools
    from torchmatrix.diagnose.machine import machine_findings
    from torchmatrix.interpreter.extension import installed_extension
    from torchmatrix.interpreter.probe import find_python, probe_interpreter

    machine = probe_interpreter(find_python(python))
    facts = _interpreter_facts(machine)
    if package:
        extension = installed_extension(package, machine)
        findings = check_fit(extension, machine)
        facts["package"] = f"{package} {extension.metadata.get('Version', '')}".strip()
        if extension.merged:
            held = " ".join(build.label for build in extension.merged.builds)
            facts["build"] = f"{extension.build.label if extension.build else 'none'} (of {held})"
        facts["GPU code"] = str(extension.code)
    else:
        found = find_host_tools(engine.value)
        findings = machine_findings(machine, found)
        facts |= _tool_facts(found)
    is_well = all(finding.severity != "error" for finding in findings)
    if as_json:
        print_json({"ok": is_well, "findings": list(map(asdict, findings)), "facts": facts})
    else:
        print_table([[name, value or "none"] for name, value in facts.items()])
        print_findings(findings)
        print("\nNo errors.\n" if is_well else "", end="")
    raise typer.Exit(0 if is_well else 1)


def _interpreter_facts(machine: "Interpreter") -> dict[str, str | None]:
    abi = "C++11 ABI" if machine.cxx11_abi else "pre-C++11 ABI"
    return {
        "Python": f"{machine.full_python} ({machine.executable})",
        "torch": machine.torch and f"{machine.torch} (CUDA {machine.cuda or 'none'}, {abi})",
        "glibc": machine.glibc,
        "driver": machine.driver_cuda and f"{machine.driver or 'unknown'} (CUDA {machine.driver_cuda})",
        "GPUs": ", ".join(f"{gpu.name} ({gpu.arch})" for gpu in machine.gpus) or None,
    }


def _tool_facts(found: "HostTools") -> dict[str, str | None]:
    gpus = "passes GPUs" if found.engine_has_gpus else "passes no GPUs"
    return {
        "CUDA_HOME": found.cuda_home and f"{found.cuda_home} (from {found.cuda_home_from})",
        "nvcc": found.nvcc,
        "compiler": None
        if found.gcc is None
        else f"{found.compiler} ({f'gcc {found.gcc}' if found.gcc else 'not gcc'})",
        "engine": f"{found.engine} ({gpus})" if found.engine else "local",
        "free disk": ", ".join(f"{free} GB in {folder}" for folder, free in found.free_gigabytes.items()),
    }
