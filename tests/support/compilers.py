"""The real compilers behind the real wrapper, without a project around them."""

import shutil
import subprocess
from dataclasses import fields, replace
from functools import cache

from support.projects import PROJECTS, environment_python
from support.tool import torchmatrix
from torchmatrix.engines.local import linked_cuda_home
from torchmatrix.inside.building.activate import activate
from torchmatrix.inside.compiler.ledger import Ledger
from torchmatrix.inside.shared.building import CompilerCall, Policy, Toolchain
from torchmatrix.inside.shared.cache_entries import decode
from torchmatrix.inside.shared.layout import Layout
from torchmatrix.packages.pinning import remembered_pins
from torchmatrix.packages.recipe import toolchain_requests


@cache
def _layout():
    ran = torchmatrix("shell", "--plain", "--", "sh", "-c", 'cat "${CC%/bin/gcc}/wrapper.json"', cwd=PROJECTS / "saxpy")
    return Layout(**{field.name: ran.json["layout"][field.name] for field in fields(Layout)})


@cache
def layout_for(cuda):
    """With another toolkit, and no other torch."""
    if cuda == "12.4":
        return _layout()
    pins = remembered_pins(toolchain_requests(cuda, 11)["cuda"], {})
    return replace(_layout(), cuda_home=str(linked_cuda_home(pins, [], print, libraries=False)))


def newest_glibc(file):
    """The 17 of GLIBC_2.17."""
    versions = subprocess.check_output(["grep", "-aoP", r"GLIBC_2\.\K[0-9]+", file], text=True)
    return max(map(int, versions.split()))


class Workspace:
    """As in a build. `library.h` stands in for torch's headers, which would make each compile take half a minute."""

    def __init__(
        self, folder, files, *, library="", header="ATen/library.h", archs=("sm_86",), plain=False, jobs=1, cuda="12.4"
    ):
        """With `library=None`, the headers are torch's own."""
        self.folder, self.source = folder, folder / "source"
        self._include = folder.parent / "site-packages/torch/include"
        stand_ins = {"c10/macros/Macros.h": "", header: f"#include <c10/macros/Macros.h>\n{library}"}
        if library is None:
            stand_ins, self._include = {}, next(environment_python().parents[1].glob("lib/*/*/torch/include"))
        for name, text in stand_ins.items():
            path = self._include / name
            if not path.exists() or path.read_text() != text:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
        for name, text in files.items():
            self.write(name, text)
        policy = Policy(list(archs), True, cxx_min=None, mend=["archs"], system_libraries=False, plain=plain)
        toolchain = Toolchain(layout_for(cuda), policy, jobs, jobs_are_named=True, variables={})
        self.variables = activate(toolchain, folder / "toolchain", folder / "compiled", source=str(self.source))

    def write(self, name, text):
        (self.source / name).parent.mkdir(parents=True, exist_ok=True)
        (self.source / name).write_text(text)

    def run(self, *argv, code=0):
        done = subprocess.run(argv, cwd=self.source, env=self.variables, capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def compile(self, source, *flags, code=0):
        """To `out.o`. Returns how the wrapper made it."""
        tool = "nvcc" if source.endswith(".cu") else "g++"
        self.messages = self.run(
            tool, "-std=c++17", f"-I{self._include}", *flags, "-c", source, "-o", "out.o", code=code
        ).stderr
        return self.last_how

    def records(self, kind):
        return Ledger(str(self.folder / "toolchain")).read(kind)

    def made(self, ending):
        """How many of the cache entries that this workspace made hold such a file."""
        files = [file for file in (self.folder / "compiled/made").iterdir() if not file.suffix]
        return sum(any(name.endswith(ending) for name in decode(file.name, file.read_bytes())) for file in files)

    def inherit(self, other):
        shutil.copytree(other.folder / "compiled/made", self.folder / "compiled/given")
        return self

    @property
    def last_how(self):
        return self.records(CompilerCall)[-1].how

    def printed(self):
        """What `out.o` prints as a program."""
        cuda = _layout().cuda_home
        self.run("g++", "out.o", f"-L{cuda}/lib64", "-lcudart_static", "-ldl", "-lrt", "-pthread", "-o", "program")
        return self.run("./program").stdout.split()

    @property
    def object_file(self):
        return self.source / "out.o"
