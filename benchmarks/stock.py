"""The toolkit and the gcc of one of the tool's shells, as a careful user would set them up, and with no wrapper."""

import json
import os
import subprocess
import sys
from pathlib import Path

from torchmatrix.compat import facts
from torchmatrix.compat.arch import Arch
from torchmatrix.inside.shared.layout import TRIPLE

TORCHMATRIX = [sys.executable, "-m", "torchmatrix"]


def stock_variables(folder: Path, shell_options: list, archs: list[str], jobs: int) -> dict[str, str]:
    show = [*TORCHMATRIX, "shell", *shell_options, "--", "sh", "-c", 'cat "${CC%/bin/gcc}/wrapper.json"']
    settings = json.loads(subprocess.run(show, cwd=folder, capture_output=True, check=True).stdout)
    layout = settings["layout"]
    cuda, compilers = layout["cuda_home"], layout["compilers"]
    programs = [os.path.dirname(layout["python"]), f"{cuda}/bin", os.environ["PATH"], f"{compilers}/bin"]
    return facts.build_switches() | {
        "CUDA_HOME": cuda,
        "CC": f"{compilers}/bin/{TRIPLE}-gcc",
        "CXX": f"{compilers}/bin/{TRIPLE}-g++",
        # cuDNN and NCCL, as links to those that came with torch.
        "CPATH": f"{settings['folder']}/include",
        "LIBRARY_PATH": os.pathsep.join([f"{cuda}/lib64/stubs", f"{settings['folder']}/nvidia"]),
        "PATH": os.pathsep.join(programs),
        "TORCH_CUDA_ARCH_LIST": " ".join(f"{arch.major}.{arch.minor}" for arch in map(Arch.parse, archs)) + "+PTX",
        "FORCE_CUDA": "1",
        "MAX_JOBS": str(jobs),
    }
