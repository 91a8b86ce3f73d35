"""Time the commands that should answer at once. Run `torchmatrix build` first. See docs/speed.md."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPOSITORY = Path(__file__).parents[1]


def median_seconds(arguments: list[str]) -> float:
    times = []
    for _ in range(9):
        started = time.perf_counter()
        done = subprocess.run([sys.executable, "-m", "torchmatrix", *arguments], cwd=REPOSITORY, capture_output=True)
        times.append(time.perf_counter() - started)
        if done.returncode:
            sys.exit(done.stderr.decode())
    return statistics.median(times)


def main() -> int:
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as large:
        entries = (f"- {{cuda: 13.0, torch: 3.{n // 50}.{n % 50}, image: own}}\n" for n in range(2000))
        print("combinations:\n", *entries, sep="", file=large, flush=True)
        cases = [
            ("plan", ["plan", "--all"], 0.5),
            ("plan, 2,000 combinations", ["plan", "--matrix", large.name], 2),
            ("build, nothing changed", ["build"], 2),
        ]
        results = [(name, median_seconds(arguments), target) for name, arguments, target in cases]
    for name, seconds, target in results:
        print(f"{name}: {seconds:.2f} s; the target is {target} s")
    return int(any(seconds > target for _, seconds, target in results))


if __name__ == "__main__":
    sys.exit(main())
