"""The reader of fat binaries agrees with NVIDIA's own."""

import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from support.programs import from_conda_forge
from support.projects import PROJECTS
from torchmatrix.compat.compilers import choose_gcc
from torchmatrix.inside.compiler.call.command import Command
from torchmatrix.inside.compiler.gpu_code import toolkit_code
from torchmatrix.inside.compiler.mend.archs import after_device_link, read_request
from torchmatrix.inside.shared.fatbin import gpu_entries
from torchmatrix.inside.shared.layout import TRIPLE
from torchmatrix.inside.shared.targets import in_order
from torchmatrix.packages.recipe import toolchain_requests

BOTH = ["-c -arch=sm_90a", "-lib -arch=sm_86 -Xfatbin -compress-all", "-shared -rdc=true -arch=sm_80"]
NEWER = ["-c -arch=sm_100f", "-c -gencode arch=compute_100f,code=sm_103", "-c -arch=sm_120a --compress-mode=size"]


def prefix(cuda, part):
    return from_conda_forge(*toolchain_requests(cuda, choose_gcc("12.4", "2.6.0"))[part].specs)


def compile_to(made, cuda, flags):
    tools, compilers = prefix(cuda, "cuda") / "bin", prefix(cuda, "compilers") / "bin"
    nvcc = [tools / "nvcc", "-ccbin", compilers / f"{TRIPLE}-g++", "-Xcompiler=-fPIC", *flags.split(), "-o", made]
    made.parent.mkdir(exist_ok=True)
    subprocess.run([*nvcc, PROJECTS / "handmade/first.cu"], check=True, env={"PATH": f"{compilers}:/usr/bin:/bin"})
    return made


def test_only_the_toolkits_own_static_libraries_are_vouched_for(tmp_path):
    """A library compiled here stands in for cuFFT's, which is hundreds of megabytes."""
    library = compile_to(tmp_path / "lib64/libfft_static.a", "12.4", "-lib -arch=sm_86")
    settings = SimpleNamespace(layout=SimpleNamespace(cuda_home=str(tmp_path)))
    vouched = toolkit_code(Command("g++", ["a.o", "-lfft_static"]), settings)
    assert len(set(vouched)) == 2
    shutil.copy(library, tmp_path)
    assert toolkit_code(Command("g++", ["a.o", f"-L{tmp_path}", "-lfft_static"]), settings) == []


@pytest.mark.long
@pytest.mark.parametrize(("cuda", "flags"), [*(("12.4", f) for f in BOTH), *(("13.0", f) for f in BOTH + NEWER)])
def test_the_targets_found_are_cuobjdumps_and_those_that_the_flags_ask_for(tmp_path, cuda, flags):
    made, tools = compile_to(tmp_path / "made", cuda, flags), prefix(cuda, "cuda") / "bin"
    found = in_order(entry.target for entry in gpu_entries(str(made)))
    listing = subprocess.check_output([tools / "cuobjdump", "-lelf", "-lptx", made], text=True)
    kinds = {"cubin": "sm", "ptx": "compute"}
    listed = in_order(f"{kinds[kind]}_{arch}" for arch, kind in re.findall(r"\.sm_(\w+)\.(cubin|ptx)", listing))
    # Its listing shows the `f` of PTX, and not that of machine code.
    assert [re.sub(r"^(sm_\d+)f", r"\1", target) for target in found] == listed
    asked = read_request(flags.split())[0].targets
    assert found == (after_device_link(asked) if "-rdc" in flags else asked)
