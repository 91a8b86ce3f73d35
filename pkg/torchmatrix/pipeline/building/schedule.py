"""Combinations and their files share one budget of compile jobs."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from torchmatrix.compat.versions import order
from torchmatrix.host import process
from torchmatrix.matrix.combination import Combination

R = TypeVar("R")

# Few extensions have the files to keep more compilers than this busy.
_JOBS_PER_BUILD = 4


def lanes_of(combinations: Sequence[Combination]) -> list[list[Combination]]:
    """Group the combinations that differ only in Python. Each group runs in turn, to reuse its first build's work."""
    lanes: dict[str, list[Combination]] = {}
    for combination in combinations:
        lanes.setdefault(combination.label, []).append(combination)
    return list(lanes.values())


def stable_lanes_of(combinations: Sequence[Combination]) -> list[list[Combination]]:
    """For a project whose wheel may serve later torch versions: those of one major CUDA run in turn, oldest first."""
    lanes: dict[int, list[Combination]] = {}
    for combination in sorted(combinations, key=oldest_first):
        lanes.setdefault(order(combination.cuda)[0], []).append(combination)
    return list(lanes.values())


def oldest_first(combination: Combination) -> tuple[tuple[int, ...], ...]:
    return order(combination.torch), order(combination.cuda), order(combination.python)


def split_budget(jobs: int, lanes: int) -> tuple[int, int]:
    """How many builds run at once, and the jobs of each."""
    at_once = max(1, min(lanes, jobs // _JOBS_PER_BUILD))
    return at_once, jobs // at_once


def run_lanes(lanes: Sequence[Sequence[Combination]], at_once: int, work: Callable[[Combination], R]) -> dict[str, R]:
    def run_lane(lane: Sequence[Combination]) -> dict[str, R]:
        return {combination.id: work(combination) for combination in lane}

    if at_once == 1:
        return run_lane([combination for lane in lanes for combination in lane])
    with ThreadPoolExecutor(at_once) as pool:
        try:
            return {name: result for lane in pool.map(run_lane, lanes) for name, result in lane.items()}
        except BaseException:
            process.cancel_all()
            pool.shutdown(cancel_futures=True)
            raise
