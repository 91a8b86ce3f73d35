import math
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from support.repositories import write_files
from torchmatrix.inside.shared.old_metadata import readable_version
from torchmatrix.inside.shared.old_python import Module
from torchmatrix.matrix.project import LocalProject, read_project
from torchmatrix.matrix.settings import MendSettings, Settings
from torchmatrix.sources.needs import cuda_folders
from torchmatrix.sources.old_python.edits import changed_defaults, mend_of, python_edits
from torchmatrix.sources.source import open_source
from torchmatrix.sources.stage import edited

RULES = MendSettings().rules({})
FUNCTION = "from torch.autograd import Function\nclass F(Function):\n    def forward({}, x): ...\n"
FFI = "from torch.utils.ffi import create_extension\ncreate_extension('_ext.op', [], [])\n"
CUDA = "setup(name='ops', ext_modules=[CUDAExtension('ops', ['k.cu'])])\n"
# A rule, the file, its old text, and a part of its new text.
CASES = [
    ("async-argument", "a.py", "x.cuda(async=True)", "x.cuda(non_blocking=True)"),
    ("old-function", "a.py", FUNCTION.format("self"), "class F(_InstanceFunction):"),
    ("old-function", "a.py", FUNCTION.format("ctx") + "F()(1)", "class F(_InstanceFunction):"),
    ("six", "a.py", "from torch._six import (inf,\n  string_classes as s)", "from math import inf\ns = (str, bytes)"),
    ("six", "a.py", "import torch._six\nx = torch._six.nan", "import math\nimport torch\nx = math.nan"),
    ("six-names", "a.py", "from torch._six import queue", "import queue"),
    ("tensor-class-name", "a.py", "'Float' in type(x).__name__", "'Float' in (x.type() if"),
    ("scalar-index", "a.py", "self.loss.data[0]", "self.loss.data[0 if self.loss.data.ndim else ...]"),
    ("torch-moved", "a.py", "from torchvision.models.utils import load_state_dict_from_url", "from torch.hub import"),
    (
        "cython-float-argument",
        "a.pyx",
        "# cython: language_level=3\ndef f(np.float limit): pass",
        "def f(double limit)",
    ),
    ("cython-numpy-types", "a.pxd", "ctypedef np.int_t index", "ctypedef np.npy_long index"),
    ("cython-sources", "a.pyx", "# distutils: sources = ../api/mask.c\nx = 1", "#\nx = 1"),
    ("cython-language-level", "a.pyx", "print 1 / 2", "# cython: language_level=2\n# This needs cython<3.1"),
    ("numpy-aliases", "a.py", "import numpy as n\nn.float, n.float32, n.bool", "\nfloat, n.float32, n.bool_"),
    ("numpy-aliases", "a.py", "import numpy\ndef f(int): return numpy.int", "return builtins.int"),
    (
        "numpy-2-names",
        "a.py",
        "from numpy import Inf, product",
        "from numpy import inf as Inf\nfrom numpy import prod as",
    ),
    (
        "collections-abc",
        "a.py",
        "if 1: from collections import deque, Sized",
        "deque; from collections.abc import Sized",
    ),
    ("time-clock", "a.py", "import time\ntime.clock()", "time.process_time()"),
    ("open-universal", "a.py", "open(name, 'rU')", "open(name, 'r')"),
    ("safe-config-parser", "a.py", "parser.readfp(f)", "parser.read_file(f)"),
    ("imp", "a.py", "import os, imp\nimp.reload(os)", "import os\nimp = _Imp\nimp.reload(os)"),
    ("pkg-resources", "a.py", "import pkg_resources", "pkg_resources = _pkg_resources()"),
    ("ffi", "_ext/op/__init__.py", "from torch.utils.ffi import _wrap_function", "from ._th import _wrap_function"),
    ("use-2to3", "setup.py", "extra['use_2to3'] = True", "= False"),
    ("setuptools-moved", "setup.py", "from pkg_resources import packaging", "import packaging"),
    ("pip-internals", "setup.py", "from pip.req import parse_requirements", "= _parse_requirements"),
    ("numpy-distutils", "setup.py", "import numpy.distutils.system_info as info", "info = _SystemInfo"),
    (
        "exec-locals",
        "setup.py",
        "def v():\n  exec(f.read())\n  return locals()['v']",
        "globals())\n  return globals()[",
    ),
    ("invalid-version", "setup.py", "setup(version='1.0-cuda_final')", "'1.0+cuda.final'"),
    ("invalid-requirement", "setup.py", "setup(install_requires=['a>=1.1.*', 'b>=1 <2'])", "['a>=1.1', 'b>=1,<2']"),
    ("old-pins", "setup.py", "setup(install_requires=['numpy>=1.14, <1.20'])", "'numpy>=1.14'"),
    ("old-pins", "setup.cfg", "[options]\npython_requires = >=3.6,<3.9", "python_requires = >=3.6"),
]
NEEDING_NOTHING = [
    "import numpy as np\n# np.float\nx = 'np.float', np.float32, other.np.float",
    "import numpy as np\nif not hasattr(np, 'float'):\n    np.float = float",
    "try:\n    from torch._six import inf\nexcept ImportError:\n    from torch import inf",
    "try:\n    from collections.abc import Sized\nexcept Exception:\n    from collections import Sized",
    "from . import imp\nfrom mine import np\nnp.float",
    FUNCTION.format("ctx"),
    FUNCTION.format("self") + "f = F.apply",
    FUNCTION.format("ctx").replace("    def", "    @staticmethod\n    def"),
    FUNCTION.format("self").replace("torch.autograd", "sympy"),
    "setup(version='1.0rc1', install_requires=['numpy<2', 'a==1.*'], python_requires='>=3.8,<3.13')",
]


def source_of(folder, files):
    return open_source(LocalProject(str(write_files(folder / "Old.Project", files))), Path())


def mended(source, rules=RULES):
    return edited(source, python_edits(source, rules, "3.12"))


@pytest.mark.parametrize(("rule", "file", "old", "new"), CASES, ids=[case[0] for case in CASES])
def test_a_rule_mends_once_and_can_be_turned_off(tmp_path, rule, file, old, new):
    source = source_of(tmp_path, {file: old + "\n"})
    result = mended(source)
    assert [(change.kind, change.files) for change in result.changes] == [(rule, (file,))]
    assert new in (result.tree.root / file).read_text() and mended(result) is result
    assert mended(source, MendSettings(skip=[rule]).rules({})) is source


def test_every_rule_that_rewrites_has_a_case():
    assert {name for name, rule in RULES.items() if mend_of(rule)} <= {case[0] for case in CASES}


@pytest.mark.parametrize(("rule", "old"), [(case[0], case[2]) for case in CASES if mend_of(RULES[case[0]])])
def test_line_ends_and_a_mark_stay_and_an_import_keeps_the_lines(rule, old):
    mend, old = mend_of(RULES[rule]), old + "\n"
    saved, clean = "\ufeff" + old.replace("\n", "\r\n"), Module(old).mended(mend)
    assert Module(saved).mended(mend) == "\ufeff" + clean.replace("\n", "\r\n")
    assert Module(old).mended_in_line(mend)[0].count("\n") == old.count("\n")


@pytest.mark.parametrize("text", NEEDING_NOTHING)
def test_code_that_works_today_is_not_touched(tmp_path, text):
    source = source_of(tmp_path, {"setup.py": text, "tests/test_old.py": "import imp"})
    assert mended(source) is source


def test_a_rule_waits_for_the_version_that_needs_it(tmp_path):
    source = source_of(tmp_path, {"a.py": "import imp\nfrom torch._six import inf"})
    assert mended(source, MendSettings().rules({"torch": "1.13.1", "Python": "3.11"})) is source


def test_mended_code_runs(tmp_path, monkeypatch):
    (tmp_path / "plug_in.py").write_text("X = 7")
    text = '"""Doc."""\nfrom __future__ import division\nimport imp, torch._six as six\n'
    text += "def f(math): return six.inf\nfound = imp.load_module('plug_in', *imp.find_module('plug_in', [folder]))"
    result = mended(source_of(tmp_path, {"a.py": text}))
    monkeypatch.setitem(sys.modules, "torch", object())
    monkeypatch.setitem(sys.modules, "plug_in", None)
    exec((result.tree.root / "a.py").read_text(), names := {"folder": str(tmp_path)})
    assert (names["__doc__"], names["f"](0), names["found"].X) == ("Doc.", math.inf, 7)


def test_a_package_finds_its_version_and_its_files_without_pkg_resources(tmp_path, monkeypatch):
    text = "from pkg_resources import DistributionNotFound, get_distribution, resource_string\n"
    text += "version, code = get_distribution('pytest').version, resource_string('json', 'tool.py')\n"
    monkeypatch.setitem(sys.modules, "pkg_resources", None)
    exec((mended(source_of(tmp_path, {"a.py": text})).tree.root / "a.py").read_text(), names := {})
    assert names["version"] == pytest.__version__ and b"def main" in names["code"]
    with pytest.raises(names["DistributionNotFound"]):
        names["get_distribution"]("no-such-package")


def test_a_changed_default_is_warned_of_with_its_places(tmp_path):
    calls = (
        "F.grid_sample(x, g)\nF.grid_sample(x, g, align_corners=True)\nF.affine_grid(t, s, True)\nF.affine_grid(t, s)"
    )
    source = source_of(tmp_path, {"a.py": f"import torch.nn.functional as F\n{calls}"})
    ((_, warning, places),) = changed_defaults(source, {"torch": "2.11.0"})
    assert places == ("a.py:2", "a.py:5") and warning.startswith("align_corners")
    assert not list(changed_defaults(source, {"torch": "1.2.0"}))


@pytest.mark.parametrize(
    ("files", "packages"),
    [
        ({"ext/setup_cuda.py": CUDA, "ext/setup_rocm.py": CUDA.replace("ops", "hip")}, {"ext": "ops"}),
        ({"setup.py": "setup(name='pure')", "compile.py": CUDA}, {".": "pure"}),
        ({"setup.py": CUDA, "tools/setup_other.py": CUDA, "build.py": FFI}, {".": "ops"}),
        ({"script/build.py": FFI, "script/functions/op.py": "from _ext import op"}, {"script": "old-project"}),
        ({"lib/m/__init__.py": "", "lib/m/op/build.py": FFI, "lib/m/op/f.py": "from ._ext import op"}, {"lib": "m"}),
        ({"a/b/op/build.py": FFI, "train.py": "from a.b.op._ext import op"}, {".": "a"}),
        ({"setup.py": "setup(name='fft', cffi_modules=['src/build.py:ffi'])", "src/build.py": FFI}, {".": "fft"}),
    ],
)
def test_whatever_builds_an_extension_becomes_a_package(tmp_path, files, packages):
    result = mended(source_of(tmp_path, files))
    assert {folder: result.package(folder).name for folder in cuda_folders(result)} == packages
    assert mended(result) is result


@given(st.text("01.-_+ vabrcdevpost!é", min_size=1))
def test_any_text_becomes_a_version(text):
    assert readable_version(str(Version(readable_version(text)))) == str(Version(readable_version(text)))


def test_a_git_url_names_its_subdirectory_as_for_pip():
    url = "git+https://example.org/a/b@v1#egg=ops&subdirectory=csrc/ops/"
    assert str(read_project(url)) == "git+https://example.org/a/b@v1"
    settings = Settings.model_validate({"project": url, "combinations": [{"cuda": "12.4", "torch": "2.6.0"}]})
    assert settings.subdirectory == ("csrc/ops",)
    with pytest.raises(ValueError, match="follows `@`"):
        read_project("git+https://example.org/a/b#main")
