"""Split a compile into its steps with `nvcc --dryrun`, so that each can get pruned text and be cached separately."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from dataclasses import dataclass, replace
from typing import Sequence

from ..mend.portable import public_name
from ..settings import Settings
from .kernel_data import KERNEL_DATA
from .request import Request, after_preprocessing, wants_debug

OBJECT = "object.o"
MISSING_KERNEL = "torchmatrix lost a kernel"
# If no device pass made a kernel, nvcc's stub for it calls cudaLaunchKernel with six zeros and launches nothing. This
# declaration turns that call into a compile error.
_GUARD = f'void cudaLaunchKernel(int, int, int, int, int, int) __attribute__((__error__("{MISSING_KERNEL}")));\n'
# Collecting garbage less often makes gcc faster and does not change its output. A job has the memory for it.
_LESS_COLLECTING = "--param=ggc-min-heapsize=1048576"
# nvcc's steps write these too, and nothing reads them.
_UNUSED = (".cudafe1.c", ".fatbin")
# The host's generated source includes these, so its command does not name them.
_INCLUDED = (".stub.c", ".fatbin.c")


class NoPlan(Exception):
    """The compile has steps that this module does not understand, so it must run the stock way."""


@dataclass(frozen=True)
class Step:
    argv: list[str]
    inputs: list[str]
    """The files of the scratch folder that it reads. Beside them it needs only the toolchain."""
    outputs: list[str]
    """The files that it writes there and that are used later."""
    identity: list[str]
    """Everything that the result depends on apart from the input files. It holds no folder of this build."""

    @property
    def program(self) -> str:
        return os.path.basename(self.argv[0])

    @property
    def is_assembly(self) -> bool:
        return any(file.endswith(KERNEL_DATA) for file in self.inputs)


@dataclass(frozen=True)
class Pass:
    """A run of the preprocessor."""

    argv: list[str]
    file: str
    for_device: bool


@dataclass(frozen=True)
class Plan:
    passes: list[Pass]
    """The preprocessor's passes, with the host's first."""
    steps: list[Step]
    """The steps, each after those that it depends on. The last one makes the object file."""
    variables: dict[str, str]
    object_file: str

    @property
    def host_step(self) -> Step:
        """The one in which gcc compiles the host's code."""
        return self.steps[-2 if self.steps[-1].is_assembly else -1]

    @property
    def is_finished_by_link(self) -> bool:
        """Whether the link generates code, as with link-time optimisation or separately compiled device code."""
        return any(word.startswith(("-flto", "--device-c")) for step in self.steps for word in step.argv)


def plan_for(request: Request, settings: Settings, scratch: str) -> Plan:
    return (_nvcc if request.tool == "nvcc" else _gcc)(request, settings, scratch)


def _gcc(request: Request, settings: Settings, scratch: str) -> Plan:
    program = settings.layout.tool(request.tool)
    flags = [word for word in request.arguments if word not in ("-c", request.source)]
    is_c = request.tool == "gcc" and request.source.endswith(".c")
    text, made = f"{scratch}/source.{'i' if is_c else 'ii'}", f"{scratch}/{OBJECT}"
    preprocess = Pass([program, *flags, "-E", "-fno-working-directory", request.source, "-o", text], text, False)
    step = _host_step([program, *flags, "-c", text, "-o", made], [], settings, scratch, {text})
    return Plan([preprocess], [step], dict(os.environ), made)


def _nvcc(request: Request, settings: Settings, scratch: str) -> Plan:
    made = f"{scratch}/{OBJECT}"
    commands, variables = _dry_run([*request.arguments, "-o", made], settings, scratch)
    passes: list[Pass] = []
    steps: list[Step] = []
    for argv in commands:
        written = {each.file for each in passes}.union(*(step.outputs for step in steps))
        if "-E" in argv and argv[-2] == "-o":
            for_device = any(word.startswith("-D__CUDA_ARCH__=") for word in argv)
            passes.append(Pass([*argv, "-fno-working-directory"], argv[-1], for_device))
        elif os.path.basename(argv[0]) in ("cudafe++", "cicc", "ptxas", "fatbinary"):
            steps.append(_step(_with_public_source(argv, request.source, settings), [], scratch, written))
        elif argv is commands[-1] and argv[-2:] == ["-o", made]:
            with open(f"{scratch}/guard.h", "w") as file:
                file.write(_GUARD)
            guard = [] if any(word.startswith("-flto") for word in argv) else ["-include", f"{scratch}/guard.h"]
            # The stubs include the toolkit's headers. Those are not hashed, since the toolkit's version is in the key.
            needed = [word for word in argv if word.startswith("-D")]
            step = _host_step(argv, [*needed, *guard], settings, scratch, {*written, *guard})
            included = sorted(file for file in written if file.endswith(_INCLUDED))
            step = replace(step, inputs=[*step.inputs, *included])
            # Link-time optimisation and debug information both need gcc to drive the assembler itself.
            steps += _with_own_assembly(step, scratch) if guard and not wants_debug(step.argv) else [step]
        else:
            raise NoPlan(argv[0])
    if (
        sum(not each.for_device for each in passes) != 1
        or made not in steps[-1].outputs
        or not all(each.file.startswith(scratch) for each in passes)
    ):
        raise NoPlan("no object file")
    return Plan(sorted(passes, key=lambda each: each.for_device), steps, variables, made)


def _with_own_assembly(step: Step, scratch: str) -> list[Step]:
    """Split the host's step, so that only the assembler sees the kernels."""
    assembly, made, data = f"{scratch}/host.s", step.outputs[0], f"{scratch}/{KERNEL_DATA}"
    argv = [{"-c": "-S", made: assembly}.get(word, word) for word in step.argv]
    compiling = Step(argv, step.inputs, [assembly], [*step.identity, "-S"])
    argv = [{step.inputs[0]: assembly, "c++": "assembler"}.get(word, word) for word in step.argv]
    return [compiling, Step([*argv, f"-Wa,-I{scratch}"], [assembly, data], [made], step.identity)]


def _dry_run(arguments: Sequence[str], settings: Settings, scratch: str) -> tuple[list[list[str]], dict[str, str]]:
    argv = [settings.layout.tool("nvcc"), "--dryrun", "--keep", "--keep-dir", scratch, *arguments]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        raise NoPlan("nvcc refuses the command")
    commands, variables = [], dict(os.environ)
    for line in os.fsdecode(done.stderr).splitlines():
        assignment = re.fullmatch(r"#\$ (\w+)=(.*)", line)
        if assignment:
            variables[assignment[1]] = assignment[2]
        elif line.startswith("#$ ") and not line.startswith("#$ rm "):
            line = line[3:].replace("$CICC_PATH", variables.get("CICC_PATH", ""), 1)
            # nvcc gives each line to a shell, which would act on these.
            if re.search(r"[$`]", line) or re.search(r"[;&|<>*?~(]", re.sub(r'"(?:[^"\\]|\\.)*"', "", line)):
                raise NoPlan("a shell would change the command")
            commands.append(shlex.split(line))
    return commands, variables


def _with_public_source(argv: list[str], source: str, settings: Settings) -> list[str]:
    """Replace the source's path with a name that is the same in every workspace.

    From CUDA 12 this is safe: `portable` has set the name that goes into symbols, and these paths only reach messages.
    """
    if not settings.for_wheel or int(settings.cuda.split(".")[0]) < 12:
        return argv
    name = public_name(source, settings)
    names = {source: name, os.path.abspath(source): "/" + name.lstrip("./"), f"--ident={source}": f"--ident={name}"}
    return [names.get(word, word) for word in argv]


def _host_step(argv: list[str], needed: list[str], settings: Settings, scratch: str, written: set[str]) -> Step:
    flags = [*after_preprocessing(argv[1:], is_stripped=settings.is_stripped), *needed]
    step = _step([argv[0], *flags], [os.getcwd()] if wants_debug(flags) else [], scratch, written)
    if settings.policy.debug:
        # The line markers name the project's own folder, so the workspace's name does not matter.
        step = replace(step, identity=[word.replace(os.path.dirname(settings.folder), "") for word in step.identity])
    headers = [f"-I{settings.layout.cuda_home}/include"] if needed else []
    return replace(step, argv=[*step.argv, *headers, _LESS_COLLECTING])


def _step(argv: list[str], extra: list[str], scratch: str, written: set[str]) -> Step:
    """Make a step. Of the scratch files in its command, those in `written` are inputs and the others are outputs."""
    files = [file for word in argv for file in re.findall(re.escape(scratch) + "/[^,]+", word)]
    identity = [os.path.basename(argv[0]), *(word.replace(scratch, "") for word in argv[1:]), *extra]
    outputs = [file for file in files if file not in written and not file.endswith(_UNUSED)]
    return Step(argv, [file for file in files if file in written], outputs, identity)
