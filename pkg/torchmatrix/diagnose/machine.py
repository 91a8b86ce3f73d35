"""What is wrong with a machine, from the facts about it."""

import io
import re
from collections.abc import Iterator

from torchmatrix.compat import facts
from torchmatrix.compat.running import driver_lacks
from torchmatrix.compat.versions import order
from torchmatrix.diagnose.host_tools import HostTools
from torchmatrix.interpreter.finding import Finding
from torchmatrix.interpreter.probe import Interpreter

_ENVIRONMENT_GIGABYTES = 8
_BRINGS_ITS_OWN = "`torchmatrix install --from PROJECT` and `torchmatrix shell --python PY` bring their own."


def machine_findings(machine: Interpreter, found: HostTools) -> list[Finding]:
    checks = (_driver, _toolkit, _compiler, _engine, _disk)
    findings = [*torch_findings(machine), *(finding for check in checks for finding in check(machine, found))]
    return sorted(findings, key=lambda finding: finding.severity)


def torch_findings(machine: Interpreter) -> Iterator[Finding]:
    """The faults of torch and the driver that would stop any extension from working."""
    if machine.torch_error:
        yield Finding("torch-broken", f"`import torch` fails: {machine.torch_error}", _mend_torch(machine.torch_error))
    elif machine.torch is None:
        yield Finding("torch-missing", f"{machine.executable} has no torch", "Install it, or name another --python.")
    elif (cuda := machine.cuda_release) is None:
        yield Finding("cpu-only-torch", f"torch {machine.torch} was built without CUDA", "Install a CUDA build of it.")
    else:
        if needed := driver_lacks(cuda, machine.driver_cuda):
            evidence = f"torch is for CUDA {cuda}, and the driver for CUDA {machine.driver_cuda}"
            yield Finding("driver-too-old", evidence, f"Install {needed}, or a torch for CUDA {machine.driver_cuda}.")
        build = facts.builds().get((str(machine.torch_release), cuda))
        for gpu in dict.fromkeys(machine.gpus):
            if build and build.code and not build.code.runs_on(gpu.arch):
                evidence = (
                    f"the official torch {build.torch} for CUDA {cuda} has no code for the {gpu.name} ({gpu.arch})"
                )
                able = [each for each in facts.builds().values() if each.code.runs_on(gpu.arch)]
                fix = f"Install one that has, like torch {able[-1].torch} for CUDA {able[-1].cuda}." if able else ""
                # This is only a warning, because conda's build of torch, or the user's own, may have more archs.
                yield Finding("no-kernel-image", evidence, fix or "Install a newer torch.", "warning")


def _mend_torch(error: str) -> str:
    """The fix for a torch that does not import. Reinstalling does not help if the loader takes a wrong library."""
    from torchmatrix.diagnose.explain import explain

    found = explain(io.BytesIO(error.encode(errors="replace")))
    if found.cause == "libstdcxx-too-old":
        return found.fix
    if found.cause == "glibc-too-old":
        return "Install a torch for this system's glibc, or use a newer system."
    if "undefined symbol" in error:
        return "Take other CUDA and torch installations off LD_LIBRARY_PATH. If it has none, install torch there again."
    return "Install torch there again."


def _driver(machine: Interpreter, found: HostTools) -> Iterator[Finding]:
    if machine.driver_cuda is None:
        fix = "Building needs none. To run, install it; in a container, pass `--gpus all`."
        yield Finding("no-driver", "there is no NVIDIA driver (libcuda.so.1)", fix, "warning")
    elif not machine.gpus:
        fix = "Check CUDA_VISIBLE_DEVICES and `nvidia-smi`. After a driver update, restart the machine."
        yield Finding("no-gpu", "the driver shows no GPU", fix, "warning")


def _toolkit(machine: Interpreter, found: HostTools) -> Iterator[Finding]:
    home, origin, cuda = found.cuda_home, found.cuda_home_from, machine.cuda_release
    install = f"For a build of your own, install CUDA {cuda or 'as your torch has it'} and set CUDA_HOME to it."
    if home is None:
        yield Finding("nvcc-not-found", "there is no CUDA toolkit", f"{install} {_BRINGS_ITS_OWN}", "warning")
    elif found.nvcc is None and (meant := _meant_home(home)) != home.rstrip("/"):
        yield Finding(
            "cuda-home-malformed", f"{origin} is {home}", f"It names one toolkit's top: `export {origin}={meant}`."
        )
    elif found.nvcc is None:
        yield Finding("nvcc-not-found", f"{home} ({origin}) has no working bin/nvcc", f"{install} {_BRINGS_ITS_OWN}")
    else:
        if cuda and cuda != found.nvcc:
            is_same_major = order(cuda)[0] == order(found.nvcc)[0]
            evidence = f"nvcc in {home} is {found.nvcc}, and torch is for CUDA {cuda}"
            yield Finding(
                "cuda-torch-mismatch", evidence, f"{install} {_BRINGS_ITS_OWN}", "warning" if is_same_major else "error"
            )
        if found.real_home:
            evidence = f"{home} lacks {', '.join(found.missing_headers)}: its nvcc only leads to {found.real_home}"
            yield Finding("cuda-headers-missing", evidence, f"Name that toolkit: `export CUDA_HOME={found.real_home}`.")
        elif found.missing_headers:
            evidence = f"{home} lacks {', '.join(found.missing_headers)}"
            yield Finding("cuda-headers-missing", evidence, f"Install the whole toolkit. {_BRINGS_ITS_OWN}")
        toolkit = facts.toolkits().get(found.nvcc)
        for gpu in dict.fromkeys(machine.gpus):
            if toolkit and gpu.arch not in toolkit.archs:
                evidence = f"nvcc {found.nvcc} does not compile for the {gpu.name} ({gpu.arch})"
                able = [each.cuda for each in facts.toolkits().values() if gpu.arch in each.archs]
                fix = f"CUDA {able[0]} to {able[-1]} do." if able else "Use a newer toolkit."
                yield Finding("arch-unsupported-by-toolkit", evidence, fix, "warning")
    if not machine.has_headers:
        fix = f"Install them: `sudo apt-get install python{machine.python}-dev`, or python3-devel."
        yield Finding("python-headers-missing", f"{machine.executable} has no Python.h", fix)


def _meant_home(home: str) -> str:
    """The toolkit that a malformed CUDA_HOME was meant to name. After appending, that is the last one in it."""
    parts = [part for part in home.split(":") if part.strip()] or [home]
    meant = next((part for part in reversed(parts) if "cuda" in part.lower()), parts[0]).strip().rstrip("/")
    return re.sub(r"/(bin(/nvcc)?|lib64|include)$", "", meant)


def _compiler(machine: Interpreter, found: HostTools) -> Iterator[Finding]:
    if found.gcc is None:
        fix = f"For a build of your own, install g++. {_BRINGS_ITS_OWN}"
        yield Finding("host-compiler-missing", f"there is no working {found.compiler}", fix, "warning")
    if not found.gcc:
        return
    toolkit, release = facts.toolkits().get(found.nvcc or ""), facts.release_of(machine.torch_release)
    if toolkit and order(found.gcc)[0] > toolkit.gcc_max:
        evidence = f"{found.compiler} is gcc {found.gcc}, and nvcc {found.nvcc} takes up to {toolkit.gcc_max}"
        fix = f"Install g++-{toolkit.gcc_max}, and `export CC=gcc-{toolkit.gcc_max} CXX=g++-{toolkit.gcc_max}`."
        yield Finding("host-compiler-too-new", evidence, f"{fix} {_BRINGS_ITS_OWN}")
    floors = {
        f"nvcc {found.nvcc}": str(toolkit.gcc_min or "") if toolkit else "",
        f"torch {machine.torch}": (release.gcc_min or "") if release else "",
    }
    who, floor = max(floors.items(), key=lambda item: order(item[1]))
    if order(found.gcc) < order(floor):
        evidence = f"{found.compiler} is gcc {found.gcc}, and {who} needs {floor}"
        yield Finding("host-compiler-too-old", evidence, f"Set CC and CXX to a newer one. {_BRINGS_ITS_OWN}")


def _engine(machine: Interpreter, found: HostTools) -> Iterator[Finding]:
    for problem in found.engine_problems:
        yield Finding("engine-unavailable", problem, "Start it, or use `--engine local`.", "warning")
    if found.engine and machine.gpus and not found.engine_has_gpus:
        fix = "Install the NVIDIA Container Toolkit, or test with `--engine local`."
        yield Finding("no-gpu-in-container", f"{found.engine} is not set up to pass GPUs to containers", fix, "warning")


def _disk(machine: Interpreter, found: HostTools) -> Iterator[Finding]:
    for folder, free in found.free_gigabytes.items():
        if free < _ENVIRONMENT_GIGABYTES:
            evidence = f"{folder} has {free} GB free, and one environment takes about {_ENVIRONMENT_GIGABYTES}"
            yield Finding("disk-low", evidence, "Run `torchmatrix clean`, or move TORCHMATRIX_CACHE.", "warning")
