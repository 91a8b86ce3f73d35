"""Times torchmatrix_ops against its peers on this machine's GPU. docs/operator-benchmarks.md has the method."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import torch

from operators_suite import report
from operators_suite.cases import CASES
from operators_suite.measure import measure_case, measure_ceilings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"a case, or the start of some: {', '.join(CASES)}")
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write operators.json, .md and .png there")
    parser.add_argument("--no-peers", action="store_true", help="time only torchmatrix_ops, which takes seconds")
    arguments = parser.parse_args()
    prefixes = tuple(name.replace("-", "_") for name in arguments.names)
    for prefix in prefixes:
        if not any(name.startswith(prefix) for name in CASES):
            parser.error(f"no case starts with {prefix!r}; there are {', '.join(CASES)}")
    if not torch.cuda.is_available():
        print("This benchmark needs a CUDA GPU, and torch sees none.", file=sys.stderr)
        return 3

    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    ceilings = measure_ceilings()
    print(report.heading(ceilings), flush=True)
    results = []
    for name, make in CASES.items():
        if name.startswith(prefixes or ""):
            torch.manual_seed(0)
            results.append(measure_case(name, make(), ceilings, with_peers=not arguments.no_peers))
            print(report.table(results[-1]), flush=True)
    if arguments.out:
        report.write(arguments.out, ceilings, results)
    return 0


if __name__ == "__main__":
    sys.exit(main())
