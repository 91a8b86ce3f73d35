"""Run the steps of `inside` in a workspace: a request goes in, and its result comes out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from torchmatrix.engines.protocol import Access, Environment, Workspace
from torchmatrix.errors import CheckFailed, MachineLacks
from torchmatrix.files.tree import Tree
from torchmatrix.host import process
from torchmatrix.host.cache import scratch_folder
from torchmatrix.host.failures import full_disk, place_of_work, tells_of_full_disk
from torchmatrix.host.process import Log
from torchmatrix.inside.shared.layout import LAUNCHER
from torchmatrix.inside.shared.messages import Request, ResultT, read_message, result_file, write_message


class TimedOut(CheckFailed):
    pass


@cache
def inside_tree() -> Tree:
    root = Path(LAUNCHER).parent
    files = (path for path in root.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return Tree(root, tuple(sorted(path.relative_to(root).as_posix() for path in files)))


@dataclass(frozen=True)
class Steps:
    environment: Environment
    workspace: Workspace
    scratch: Path
    """A folder on this machine that lasts as long as the workspace."""

    def send(self, tree: Tree, name: str) -> None:
        """Copy the tree into the workspace as `<name>.tar`."""
        archive = self.scratch / f"{name}.tar"
        tree.pack(archive)
        self.workspace.copy_in(archive, archive.name)
        archive.unlink()

    def call(self, request: Request[ResultT], log: Log, timeout: float | None = None) -> ResultT:
        finished = self.workspace.run(self._command(request), log, timeout)
        if finished.timed_out:
            raise TimedOut(f"stopped after the time limit of {(timeout or 0) / 60:g} minutes", "Raise --timeout.")
        if finished.code:
            raise _failure(request.module, finished, self.environment.engine)
        self.workspace.copy_out(result_file(f"{request.module}.json"), answer := self.scratch / "result.json")
        result: ResultT = read_message(str(answer))
        return result

    def attach(self, request: Request[int]) -> int:
        """Run a step on the user's terminal, and return its exit code."""
        return self.workspace.attach(self._command(request))

    def _command(self, request: Request[ResultT]) -> Sequence[str]:
        file, work = self.scratch / f"{request.module}.json", self.workspace.path
        write_message(str(file), request)
        self.workspace.copy_in(file, file.name)
        return [self.environment.layout.python, f"{work}/inside/launch.py", request.module, f"{work}/{file.name}"]


@contextmanager
def open_steps(environment: Environment, access: Access) -> Iterator[Steps]:
    with scratch_folder() as scratch, environment.workspace(access) as workspace:
        steps = Steps(environment, workspace, scratch)
        steps.send(inside_tree(), "inside")
        unpacked = workspace.run(["sh", "-c", "mkdir inside && tar -xmf inside.tar -C inside"], process.discard)
        if unpacked.code:
            raise _failure("set-up", unpacked, environment.engine)
        yield steps


def _failure(module: str, finished: process.Finished, engine: str) -> CheckFailed | MachineLacks:
    last = finished.tail.rpartition("\n")[2] or f"exit code {finished.code}"
    if said := tells_of_full_disk(finished.tail):
        return full_disk(place_of_work(engine), said)
    fix = "If the environment is damaged, `torchmatrix clean --all` removes it, and the next run makes it anew."
    return CheckFailed(f"the {module} step stopped: {last}", fix)
