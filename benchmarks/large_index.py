"""What a large index costs: `python benchmarks/large_index.py DIST`, where DIST holds one built wheel.

The index has 10,000 made-up records: 50 versions, for 50 real torch builds and 4 Pythons each, with eight archs and a
test run. Their files are said to lie in a release, as the generated pipeline has them.
"""

import gzip
import resource
import sys
import tempfile
from itertools import product
from pathlib import Path
from urllib.parse import quote

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.records import published
from support.tool import torchmatrix
from torchmatrix.compat import facts
from torchmatrix.index.pages import render_pages

ARCHS = ["sm_52", "sm_61", "sm_70", "sm_75", "sm_80", "sm_86", "sm_89", "sm_90"]
RUN = {
    "time": "2026-01-02T03:04:05+00:00",
    "status": "passed",
    "gpu": "NVIDIA H100",
    "arch": "sm_90",
    "level": "native",
}


def fill(site: Path) -> None:
    wheels = []
    for minor, (torch, cuda), python in product(range(50), list(facts.builds())[-50:], ("10", "11", "12", "13")):
        code = {"sass": ARCHS, "ptx": ARCHS[-1:], "evidence": dict.fromkeys(ARCHS, "compiled") | {"sm_90": "native"}}
        fields = {"pythons": [f"3.{python}"], "requires_python": ">=3.9", "runs": [RUN | {"id": "made-up"}], **code}
        wheel = published(f"1.{minor}", torch=torch, cuda=cuda, tag=f"cp3{python}-cp3{python}", **fields)
        wheel = wheel.model_copy(update={"metadata_sha256": wheel.sha256[::-1]})
        wheels.append(wheel.at(f"https://example.org/me/ext/releases/download/v1.{minor}/{quote(wheel.wheel)}"))
    files = {wheel.record_key: wheel.model_dump_json().encode() for wheel in wheels} | render_pages(wheels)
    for key, data in files.items():
        (site / key).parent.mkdir(parents=True, exist_ok=True)
        (site / key).write_bytes(data)


def cpu_seconds_to_publish(dist: str, site: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    torchmatrix("publish", "--out", dist, "--to", site)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(dist: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        fill(site := Path(folder, "large"))
        print(f"adding a wheel to an empty index: {cpu_seconds_to_publish(dist, Path(folder, 'empty')):.1f} CPU s")
        print(f"adding a wheel to 10,000: {cpu_seconds_to_publish(dist, site):.1f} CPU s")
        for name in ("index.html", "manifest.json"):
            data = (site / name).read_bytes()
            print(f"{name}: {len(data) / 1e6:.1f} MB, and {len(gzip.compress(data, 6)) / 1e6:.1f} MB with gzip")


if __name__ == "__main__":
    main(*sys.argv[1:])
