"""The two clocks: what the GPU spends on some work, and what a program that waits for it sees."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor

Work = Callable[[], object]

SHORTEST_SPIN, LONGEST_SPIN = 3_000_000, 24_000_000  # cycles
ROUND_MS = 2


@cache
def _ballast() -> Tensor:
    return torch.ones(2**26, device="cuda")


def device_ms(work: Work, repeats: int = 25) -> float:
    start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    times: list[float] = []
    spin = SHORTEST_SPIN
    while len(times) < repeats:
        _ballast().sum()  # displaces L2 and leaves nothing in it to write back
        torch.cuda._sleep(spin)  # the host queues the work meanwhile, so its overhead is not timed
        start.record()
        work()
        stop.record()
        host_was_late = start.query()
        torch.cuda.synchronize()
        if host_was_late and spin < LONGEST_SPIN:
            spin *= 2
        else:  # work that waits for the GPU is always late, and pays for it
            times.append(start.elapsed_time(stop))
    return statistics.median(times)


def _round_ms(work: Work, calls: int) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        work()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1000 / calls


def wall_ms(works: Sequence[Work], rounds: int) -> list[float]:
    """The median time of a call among several made back to back. The works take turns, since a host's speed drifts."""
    slowest = max(min(_round_ms(work, 1) for _ in range(3)) for work in works)
    calls = max(round(ROUND_MS / slowest), 3)
    times = [[_round_ms(work, calls) for work in works] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]
