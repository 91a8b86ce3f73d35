"""The compiler wrapper under Python 3.7, which the oldest images have."""

import sys

from support.compilers import Workspace
from support.programs import from_conda_forge

KERNEL = """
#include <ATen/library.h>
#include <cstdio>
__global__ void kernel(int* x) { *x = used(); }
int main() { std::printf("%d", used()); }
"""
LIBRARY = "__host__ __device__ inline int used() { return 7; }\ninline int unused() { return 8; }\n"


def test_it_compiles_links_and_finds_both_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(from_conda_forge("python=3.7") / "bin/python"))
    workspace = Workspace(tmp_path / "work", {"k.cu": KERNEL}, library=LIBRARY)
    hows = []
    for _ in range(2):
        hows.append(workspace.compile("k.cu", "-Xcompiler=-fPIC"))
        workspace.run("g++", "-shared", "out.o", "-o", "out.so")
        hows.append(workspace.last_how)
    assert hows == ["pruned", "stock", "cached", "cached"]
    assert workspace.printed() == ["7"]
