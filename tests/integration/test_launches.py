"""The watcher, between real shared libraries and a stand-in driver."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.fake_driver import fake_gpu, gcc, shared_library
from torchmatrix.inside.shared.testing import WATCHER, WatcherRequest
from torchmatrix.inside.testing import launches as watcher
from torchmatrix.inside.testing.launches import read_launches

# As CUDA's runtime does it: by cuGetProcAddress if the driver has that, else by dlsym.
RUNTIME = """
#include <dlfcn.h>
int NAME(long kernel, int grid) {
  void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
  int (*look_up)(const char *, void *) = dlsym(driver, "cuGetProcAddress");
  int (*launch)(long, int, int, int, int, int, int, int, long, long, long) = dlsym(driver, "cuLaunchKernel");
  if (look_up && (look_up("cuGetProcAddress", &look_up) || look_up("cuLaunchKernel", &launch))) return -1;
  return launch(kernel, grid, 1, 1, 1, 1, 1, 0, 0, 0, kernel);
}
"""
CALLER = "int NAME(long, int); int run(long kernel, int grid) { return NAME(kernel, grid) * 2; }"
WATCHED = """
import os, subprocess, sys
from pathlib import Path
from torchmatrix.inside.testing.launches import watch_launches
variables = watch_launches(Path(sys.argv[1]), Path(sys.argv[2]))
sys.exit(subprocess.call([sys.executable, "-c", "from ctypes import CDLL;" + sys.argv[3]], env=os.environ | variables))
"""


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with a space")
    watcher.main(WatcherRequest(str(gcc())), str(folder))
    shared_library(folder / "static.so", RUNTIME, "-DNAME=run", "-ldl")
    for caller, callee, name in (("shared", "libcudart-1a2b.so.10.2", "launch"), ("calls_torch", "libtorch.so", "add")):
        library = shared_library(folder / callee, RUNTIME, f"-DNAME={name}", "-ldl")
        shared_library(folder / f"{caller}.so", CALLER, f"-DNAME={name}", library, "-Wl,-rpath,$ORIGIN")
    return folder


@pytest.fixture(params=[10020, 13000], ids=["old-driver", "new-driver"])
def watch(request, libraries, tmp_path):
    variables = os.environ | fake_gpu(tmp_path / "driver", 86, request.param)

    def run(code):
        argv = [sys.executable, "-c", WATCHED, libraries / WATCHER, tmp_path / "watcher", code]
        subprocess.run(argv, cwd=libraries, env=variables, check=True)
        return {os.path.basename(path): archs for path, archs in read_launches(tmp_path / "watcher").items()}

    return run


def test_a_launch_belongs_to_the_nearest_caller_that_is_not_the_runtime(watch):
    code = "assert not any(CDLL(f'./{n}.so').run(k, 1) for k, n in enumerate(['static', 'shared', 'calls_torch'], 1))"
    assert watch(code) == {"static.so": {"sm_86"}, "shared.so": {"sm_86"}, "libtorch.so": {"sm_86"}}


def test_the_watcher_names_no_folder_of_the_machine_that_compiled_it(libraries):
    assert bytes(Path(gcc()).parents[1]) not in (libraries / WATCHER).read_bytes()


def test_a_launch_that_fails_keeps_its_error_and_does_not_count(watch):
    assert watch("assert CDLL('./static.so').run(1, 0) == 1") == {}


def test_the_watcher_has_the_drivers_other_functions_and_none_that_it_lacks(watch):
    assert watch("d = CDLL('libcuda.so.1'); assert d.cuInit(0) == 0 and not hasattr(d, 'cuLaunchKernelEx')") == {}
