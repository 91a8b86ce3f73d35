"""A toolkit that has no cuDNN or NCCL of its own, as one that NVIDIA's installer made."""

import sys

from support.compilers import Workspace


def test_what_the_toolkit_lacks_is_taken_from_nvidias_wheels(tmp_path, monkeypatch):
    wheel = tmp_path / "site/nvidia/extra"
    files = {
        f"{wheel}/include/extra.h": "int extra(void);\n",
        f"{wheel}/include/cuda_runtime_api.h": "#error the toolkit's own comes first\n",
        f"{wheel}/lib/libextra.so.1": "",
        "extra.c": "int extra(void) { return 7; }\n",
        "main.c": "#include <cuda_runtime_api.h>\n#include <extra.h>\nint main() { return extra(); }\n",
    }
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path / "site")])
    workspace = Workspace(tmp_path / "work", files)
    workspace.run("gcc", "-shared", "-fPIC", "extra.c", "-Wl,-soname,libextra.so.1", "-o", wheel / "lib/libextra.so.1")
    workspace.run("sh", "-ec", 'gcc -I"$CUDA_HOME/include" main.c -lextra -o out')
    workspace.run("env", f"LD_LIBRARY_PATH={wheel}/lib", "./out", code=7)
