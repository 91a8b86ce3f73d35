"""Device time, wall time, peak memory and error of one implementation."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .cases import Case, Function
from .clocks import device_ms, wall_ms

OURS = "torchmatrix_ops"


@dataclass(frozen=True)
class Ceilings:
    gpu: str
    torch: str
    bytes_per_ms: float
    instructions_per_ms: float


@dataclass(frozen=True)
class Row:
    forward_ms: float
    total_ms: float
    wall_ms: float  # with the backward
    spread: float  # between two rounds, as a share of total_ms
    peak_mib: float
    errors: list[float]  # of the output, then of each gradient


@dataclass(frozen=True)
class Result:
    name: str
    title: str
    floor_ms: float
    requests_ms: dict[str, float]  # the parts of a floor that was measured
    rows: dict[str, Row]
    absent: dict[str, str]  # what could not run, and why
    kernels_ms: dict[str, float]  # where our time goes


def measure_ceilings() -> Ceilings:
    source = torch.randn(2**28, device="cuda")
    target = torch.empty_like(source)
    copy_ms = device_ms(lambda: target.copy_(source), 7)
    cycles = 20_000_000
    cycles_per_ms = cycles / device_ms(lambda: torch.cuda._sleep(cycles), 3)
    gpu = torch.cuda.get_device_properties(0)
    lanes = 64 if (gpu.major, gpu.minor) in ((6, 0), (7, 0), (7, 5), (8, 0)) else 128
    return Ceilings(
        gpu.name, str(torch.__version__), 2**31 / copy_ms, gpu.multi_processor_count * lanes * cycles_per_ms
    )


def step(function: Function, inputs: Sequence[Tensor], grad: Tensor) -> list[Tensor]:
    output = function(*inputs)
    wanted = [tensor for tensor in inputs if tensor.requires_grad]
    return [output.detach(), *torch.autograd.grad(output, wanted, grad.to(output.dtype))]


def kernel_times(work: Callable[[], object], repeats: int = 5) -> dict[str, float]:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(repeats):
            work()
        torch.cuda.synchronize()
    totals: Counter[str] = Counter()
    for event in profile.key_averages():
        if event.device_time_total:
            name = re.sub(r"^void |tmops::|\(.*", "", event.key)[:70].strip()
            totals[name] += event.device_time_total / 1000 / repeats
    return dict(totals.most_common())


def _measure(function: Function, case: Case, grad: Tensor, exact: Sequence[Tensor]) -> Row:
    # Copies, because Liger writes its gradient over the logits.
    inputs = [tensor.detach().clone().requires_grad_(tensor.requires_grad) for tensor in case.inputs]
    results = step(function, inputs, grad)
    errors = [
        ((ours.double() - theirs).norm() / theirs.norm()).item() for ours, theirs in zip(results, exact, strict=True)
    ]
    del results
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    step(function, inputs, grad)
    peak = torch.cuda.max_memory_allocated() - before
    with torch.no_grad():
        function(*inputs)
        forward_ms = device_ms(lambda: function(*inputs))
    first, second = (device_ms(lambda: step(function, inputs, grad)) for _ in range(2))
    (wall,) = wall_ms([lambda: step(function, inputs, grad)], 15)
    total = (first + second) / 2
    return Row(forward_ms, total, wall, abs(first - second) / total, peak / 2**20, errors)


def _grad_for(case: Case) -> Tensor:
    output = case.ours(*case.inputs).detach()
    return torch.randn_like(output) if output.dim() else torch.ones_like(output)


def measure_case(name: str, case: Case, ceilings: Ceilings, *, with_peers: bool) -> Result:
    grad = _grad_for(case)
    wide = [tensor.detach().double().requires_grad_() if tensor.requires_grad else tensor for tensor in case.inputs]
    exact = step(case.formula, wide, grad)
    rows, absent = {OURS: _measure(case.ours, case, grad, exact)}, {}
    for peer, make in (case.peers() if with_peers else {}).items():
        try:
            rows[peer] = _measure(make(), case, grad, exact)
        except Exception as error:  # a peer that cannot run here must not cost the other rows
            absent[peer] = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
    try:
        requests = case.floor_requests()
    except FileNotFoundError as error:
        requests, absent["the requests alone"] = {}, str(error)
    floor_ms = max(
        case.floor_bytes / ceilings.bytes_per_ms,
        case.floor_instructions / ceilings.instructions_per_ms,
        sum(requests.values()),
    )
    return Result(name, case.title, floor_ms, requests, rows, absent, {})


def with_profile(result: Result, make: Callable[[], Case]) -> Result:
    torch.manual_seed(0)
    case = make()
    grad = _grad_for(case)
    return replace(result, kernels_ms=kernel_times(lambda: step(case.ours, case.inputs, grad)))
