"""Run a plan's steps, each only if the cache lacks its result, and on the cluster if there is one."""

from __future__ import annotations

import os
import subprocess
import threading
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import IO, Callable, Sequence, TypeVar

from ...shared.cache_entries import MESSAGES, Entry
from ..outcome import StepFailed
from ..prune.writer import with_bodies
from ..settings import Settings
from ..slots import Slots
from .arch_list import ArchListNames
from .dryrun import Plan, Step
from .kernel_data import name_handle, set_kernel_data_aside
from .remote import Busy, is_worth_sending, run_remotely
from .shared_ptx import copy_outputs, leaders_of, serves_its_group, shortened
from .store import Store, key_of

T = TypeVar("T")
R = TypeVar("R")


def run(argv: Sequence[str], variables: dict[str, str]) -> bytes:
    """Run one step and return its messages. Raises StepFailed."""
    done = subprocess.run(
        argv, env=variables, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
    )
    if done.returncode:
        raise StepFailed(done.returncode, done.stdout)
    return done.stdout


def on_spare_slots(work: Callable[[T], R], items: Sequence[T], slots: Slots) -> list[R]:
    """Map `work` over `items`, using the caller's job slot and any other slots that are idle."""
    futures: list[Future[R]] = []
    running: dict[Future[R], IO[str] | None] = {}
    with ThreadPoolExecutor(len(items) or 1) as pool:
        try:
            while running or len(futures) < len(items):
                while len(futures) < len(items):
                    slot = slots.spare() if None in running.values() else None
                    if slot is None and None in running.values():
                        break
                    futures.append(pool.submit(work, items[len(futures)]))
                    running[futures[-1]] = slot
                for future in wait(running, 0.5, FIRST_COMPLETED).done:
                    future.result()
                    slot = running.pop(future)
                    if slot is not None:
                        slot.close()
        finally:
            wait(running)
            for slot in filter(None, running.values()):
                slot.close()
    return [future.result() for future in futures]


class Steps:
    def __init__(self, plan: Plan, store: Store, settings: Settings, tools: str, bodies: dict[str, str]) -> None:
        self._plan, self._store, self._settings, self._tools = plan, store, settings, tools
        self._bodies, self._slots = bodies, Slots(settings.folder, settings.jobs)
        self._is_remote = bool(settings.cluster) and self._slots.can_lend
        self._locks = {id(step): threading.Lock() for step in plan.steps}
        self._messages: dict[int, bytes] = {}
        self._leaders: dict[int, Step] = {}
        self.ran: set[str] = set()
        """The programs that really ran, because the cache lacked their results."""
        self.key = ""
        """The key of the cache entry that holds the object file."""

    def run(self) -> bytes:
        """Run all the steps and return their messages. Raises StepFailed."""
        steps = self._plan.steps
        # Remove any outputs that an earlier attempt left.
        for file in (file for step in steps for file in step.outputs):
            with suppress(FileNotFoundError):
                os.remove(file)
        # The first step names the module. After it, each arch is a chain of its own.
        first, rest = steps[:1], steps[1:]
        chains: list[list[Step]] = []
        for step in rest:
            if step.program == "cicc":
                chains.append([step])
            elif step.program == "ptxas":
                owners = [chain for chain in chains if set(chain[0].outputs) & set(step.inputs)]
                (owners[0] if owners else first).append(step)
        last = [step for step in rest if step.program not in ("cicc", "ptxas")]
        with self._slots.lent() if self._is_remote else nullcontext():
            messages = [self._run_all(first)]
            leaders = leaders_of([chain[0] for chain in chains], self._settings.cuda)
            self._leaders = {id(chains[index][0]): leader for index, leader in leaders.items()}
            # A chain that waits for another's PTX starts last, when that is most likely there.
            chains.sort(key=lambda chain: id(chain[0]) in self._leaders)
            messages += [*self._run_side_by_side(chains), self._run_all(last)]
        # Each arch would repeat the same warnings.
        return b"".join(dict.fromkeys(messages))

    def _run_side_by_side(self, chains: list[list[Step]]) -> list[bytes]:
        if not self._is_remote:
            return on_spare_slots(self._run_all, chains, self._slots)
        with ThreadPoolExecutor(len(chains) or 1) as pool:
            return list(pool.map(self._run_all, chains))

    def _run_all(self, steps: list[Step]) -> bytes:
        return b"".join(map(self._run_once, steps))

    def _run_once(self, step: Step) -> bytes:
        leader = self._leaders.get(id(step), step)
        with self._locks[id(leader)]:
            if id(leader) not in self._messages:
                self._messages[id(leader)] = self._run(leader)
        if leader is not step:
            if not serves_its_group(leader):
                return self._run(step)
            copy_outputs(leader, step)
        return self._messages[id(leader)]

    def _prepare_host(self, step: Step) -> None:
        if self._bodies:
            generated = Path(step.inputs[0])
            text = with_bodies(generated.read_bytes().decode("latin-1"), self._bodies)
            generated.write_bytes(text.encode("latin-1"))
        if self._plan.steps[-1].is_assembly:
            set_kernel_data_aside(next(Path(file) for file in step.inputs if file.endswith(".fatbin.c")))
            for stub in (file for file in step.inputs if file.endswith(".stub.c")):
                name_handle(Path(stub))

    def _run(self, step: Step) -> bytes:
        is_last = step is self._plan.steps[-1]
        if step is self._plan.host_step:
            self._prepare_host(step)
        inputs = [Path(file).read_bytes() for file in step.inputs]
        key = key_of(self._tools, step.identity, *inputs)
        self.key = key if is_last else self.key
        is_ptx = step.program == "cicc" and not any(file.endswith((".ltoir", ".optixir")) for file in step.outputs)
        names = ArchListNames(self._plan.passes[0].argv, b"".join(inputs) if is_ptx else b"")
        key_for_any_list = key_of("any list", self._tools, step.identity, *map(names.hidden, inputs)) if names else ""
        shared = self._store.get(key_for_any_list) if names else None
        entry = names.for_this_list(shared) if shared else self._store.get(key)
        if entry is None:
            self.ran.add(step.program)
            entry = shortened(self._run_anywhere(step) if self._is_remote else self._run_here(step))
            shared = names.for_any_list(entry) if names else None
            self._store.put(key_for_any_list if shared else key, shared or entry)
        else:
            _write_outputs(step, entry)
        return entry[MESSAGES]

    def _run_anywhere(self, step: Step) -> Entry:
        """On a free worker, or else in a free slot of this machine."""
        slot = None
        while slot is None and is_worth_sending(step):
            try:
                entry = run_remotely(step, self._plan, self._settings)
            except Busy:
                slot = self._slots.spare()
                continue
            if entry is None:
                break
            _write_outputs(step, entry)
            return entry
        with slot or self._slots.wait():
            return self._run_here(step)

    def _run_here(self, step: Step) -> Entry:
        messages = run(step.argv, self._plan.variables)
        return {
            MESSAGES: messages,
            **{file.name: file.read_bytes() for file in map(Path, step.outputs) if file.exists()},
        }


def _write_outputs(step: Step, entry: Entry) -> None:
    for file in map(Path, step.outputs):
        if file.name in entry:
            file.write_bytes(entry[file.name])
