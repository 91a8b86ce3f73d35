"""Times torchmatrix_ops against its peers on this machine's GPU. docs/operator-benchmarks.md has the method."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import torch

from operators_suite import report
from operators_suite.cases import CASES
from operators_suite.measure import measure_case, measure_ceilings, with_profile
from operators_suite.sweep import host_times, sweep
from operators_suite.workloads import GENERATORS

PARTS = ("headline", "host", "sweep")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    names = list(dict.fromkeys([*GENERATORS, *CASES]))
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"one of these, or the start of some: {', '.join(names)}"
    )
    parser.add_argument("--only", choices=PARTS, action="append", help="run this part; may be repeated (default: all)")
    parser.add_argument(
        "--cases", type=int, default=40, metavar="N", help="random cases for each operator (default: 40)"
    )
    parser.add_argument("--seed", type=int, default=0, help="another number draws other cases (default: 0)")
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write JSON, Markdown and charts there")
    parser.add_argument("--no-peers", action="store_true", help="in the headline cases, time only torchmatrix_ops")
    arguments = parser.parse_args()
    parts, prefixes = arguments.only or PARTS, tuple(name.replace("-", "_") for name in arguments.names)
    for prefix in prefixes:
        if not any(name.startswith(prefix) for name in names):
            parser.error(f"no operator or case starts with {prefix!r}; there are {', '.join(names)}")
    if arguments.cases < 1:
        parser.error("--cases must be at least 1; to leave the sweep out, use --only")
    if not torch.cuda.is_available():
        print("This benchmark needs a CUDA GPU, and torch sees none.", file=sys.stderr)
        return 3

    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    ceilings = measure_ceilings()
    print(report.heading(ceilings), flush=True)
    host = host_times() if "host" in parts else {}
    if host:
        print(report.host_table(host), flush=True)
    operators = [name for name in GENERATORS if "sweep" in parts and name.startswith(prefixes or "")]
    sweeps = [sweep(name, arguments.cases, arguments.seed) for name in operators]
    if sweeps:
        print(report.sweep_table(sweeps), flush=True)
    results = []
    for name, make in CASES.items():
        if "headline" in parts and name.startswith(prefixes or ""):
            torch.manual_seed(0)
            results.append(measure_case(name, make(), ceilings, with_peers=not arguments.no_peers))
    if results:
        # Last, because a profiler that has been started slows every later launch.
        results = [with_profile(result, CASES[result.name]) for result in results]
        print(*map(report.table, results), sep="\n")
    if arguments.out:
        report.write(arguments.out, ceilings, results, host, sweeps)
    return 1 if any(outcome.loses for each in sweeps for outcome in each.outcomes) else 0


if __name__ == "__main__":
    sys.exit(main())
