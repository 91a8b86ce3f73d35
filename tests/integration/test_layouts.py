"""Other people's layouts, as labelled and as merged wheels. The binaries are real, and torch is a stand-in.

Torch N exports `from_torch_N` alone, so a binary that was linked against one does not load under another.
"""

import subprocess
import sys
from contextlib import ExitStack

import pytest
from packaging.tags import parse_tag
from packaging.version import Version

from support.programs import from_conda_forge
from support.projects import PROJECTS
from support.repositories import write_files
from support.tool import torchmatrix
from support.user_pythons import new_venv, tiny_wheel
from torchmatrix.compat.torch_versions import TorchVersions
from torchmatrix.errors import CheckFailed
from torchmatrix.packages.pypi import run_uv
from torchmatrix.wheels.label import Label, label_wheel
from torchmatrix.wheels.merge import Part, merge_wheels
from torchmatrix.wheels.merged import MergedBuild
from torchmatrix.wheels.wheel import unpacked

SOURCES = {
    "torch.c": "int FUNCTION(void) { return NUMBER; }",
    "rand.c": "int curandGetVersion(void) { return 0; }",
    "library.c": """
        int FUNCTION(void), curandGetVersion(void);
        int answer(void) { return FUNCTION() + curandGetVersion(); }
    """,
    "module.c": """
        #define Py_LIMITED_API 0x03070000
        #include <Python.h>
        int FUNCTION(void);
        static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "native", NULL, -1};
        PyMODINIT_FUNC PyInit_native(void) {
          PyObject* module = PyModule_Create(&definition);
          PyModule_AddIntConstant(module, "answer", FUNCTION());
          return module;
        }
    """,
    "make.sh": """
        include=$(python -c "import sysconfig; print(sysconfig.get_path('include'))")
        gcc -shared -fPIC rand.c -Wl,-soname,libcurand.so.10 -o libcurand.so.10
        for n in 1 2 3; do
          mkdir $n; cc="gcc -shared -fPIC -DNUMBER=$n -DFUNCTION=from_torch_$n"
          $cc torch.c -Wl,-soname,libc10.so -o $n/libc10.so
          $cc library.c $n/libc10.so libcurand.so.10 -o $n/library.so
          $cc -I$include module.c $n/libc10.so -o $n/module.so
        done
    """,
}
TORCH = """
import ctypes, types
from . import version
from .version import __version__
ctypes.CDLL(__path__[0] + "/lib/libc10.so")
_C = types.SimpleNamespace(_GLIBCXX_USE_CXX11_ABI=True)
"""
LOAD = "import ctypes, glob, os, importlib.machinery, importlib.util, torch\nhere = os.path.dirname(__file__)\n"
# For each layout: its files, of which module.so and library.so stand for binaries, and the module that has `answer`.
LAYOUTS = {
    "a package": ({"ext/__init__.py": "from .native import answer", "ext/native.abi3.so": "module.so"}, "ext"),
    "a top-level module": ({"native.abi3.so": "module.so"}, "native"),
    "a package over a top-level module": (
        {"ext/__init__.py": "from native import answer", "native.abi3.so": "module.so"},
        "ext",
    ),
    "a namespace package": ({"shared/native.abi3.so": "module.so"}, "shared.native"),
    "platlib": (
        {"ext-1.data/platlib/ext/__init__.py": "", "ext-1.data/platlib/ext/native.abi3.so": "module.so"},
        "ext.native",
    ),
    "glob": (
        {
            "ext/__init__.py": LOAD + "(file,) = glob.glob(here + '/lib/*.so')\nanswer = ctypes.CDLL(file).answer()",
            "ext/lib/ops.so": "library.so",
        },
        "ext",
    ),
    "PathFinder": (
        {
            "ext/__init__.py": LOAD
            + "answer = ctypes.CDLL(importlib.machinery.PathFinder().find_spec('ops', [here]).origin).answer()",
            "ext/ops.so": "library.so",
        },
        "ext",
    ),
}
BESIDE = {
    "ext/__init__.py": LOAD + "answer = ctypes.CDLL(importlib.util.find_spec('ops').origin).answer()",
    "ops.so": "library.so",
}
FALLBACK = "try:\n    from {}native import answer\nexcept ImportError:\n    answer = 'slow'"


@pytest.fixture(scope="module")
def binaries(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("binaries"), SOURCES)
    torchmatrix("shell", "--plain", "--", "sh", "-ec", f"cd '{folder}'; . ./make.sh", cwd=PROJECTS / "saxpy")
    return folder


class Shop:
    """Makes the wheels, and has a venv for them."""

    def __init__(self, binaries, folder, python=sys.executable):
        folder.mkdir(exist_ok=True)
        self.binaries, self.folder, self.user = binaries, folder, new_venv(folder / "venv", python)
        self.site = next(self.user.root.glob("lib/python3*/site-packages"))
        self.warnings = []

    def labelled(self, files, number, *requires):
        real = {
            path: (self.binaries / str(number) / text) if text.endswith(".so") else text for path, text in files.items()
        }
        contents = {path: each if isinstance(each, str) else each.read_bytes() for path, each in real.items()}
        torch = f"2.{number}.0"
        label = Label(f"cu124.torch{torch}", "12.4", torch, TorchVersions.exactly(torch), "3.11", 0, {}, "rebuild it")
        with unpacked(tiny_wheel(self.folder / "raw", "ext", "1", *requires, files=contents)) as wheel:
            return label_wheel(wheel, label, self.folder, print)

    def merged(self, *wheels):
        with ExitStack() as stack:
            parts = [Part(described(n, each), stack.enter_context(unpacked(each))) for n, each in enumerate(wheels, 1)]
            made = merge_wheels(
                parts, parse_tag("py3-none-any"), "rebuild it", self.folder / "merged", self.warnings.append
            )
            return made.pack(self.folder)

    def install(self, wheel):
        """Under a tag for any Python, since the modules use only the limited API."""
        with unpacked(wheel) as contents:
            file = contents.renamed(Version("1"), 0, [*parse_tag("py3-none-any")]).pack(self.folder)
        install = ["pip", "install", "--no-deps", "--no-cache", "--python", self.user.python, file]
        assert run_uv(install, print, self.folder).code == 0

    def install_merged(self, files):
        self.install(self.merged(self.labelled(files, 1), self.labelled(files, 2)))

    def run(self, number, code, claims=None):
        """Under torch 2.N.0. Returns what it printed."""
        version = f"__version__ = '2.{claims or number}.0+cu124'\ncuda: str = '12.4'\n"
        write_files(self.site, {"torch/__init__.py": TORCH, "torch/version.py": version})
        for source, target in [(f"{number}/libc10.so", "torch/lib"), ("libcurand.so.10", "nvidia/curand/lib")]:
            (self.site / target).mkdir(parents=True, exist_ok=True)
            (self.site / target / source.rpartition("/")[2]).write_bytes((self.binaries / source).read_bytes())
        ran = self.user.run(code)
        return (ran.stdout + ran.stderr).strip()


def described(number, wheel):
    facts = {"torch_range": None, "cuda": "12.4", "cxx11_abi": True, "has_cpu_binary": False, "sha256": "0"}
    facts |= {"libraries": ["nvidia/curand/lib/libcurand.so.10"], "install_torch": f"pip install torch==2.{number}.0"}
    return MergedBuild(label=f"cu124.torch2.{number}.0", torch=f"2.{number}.0", wheel=wheel.name, **facts)


@pytest.fixture
def shop(binaries, tmp_path):
    return Shop(binaries, tmp_path)


def answer_of(module):
    return f"from {module} import answer; print(answer)"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_labelled_wheel_says_that_torch_was_changed_but_refuses_nothing_that_loads(shop, layout):
    files, module = LAYOUTS[layout]
    shop.install(shop.labelled(files, 1))
    assert shop.run(1, answer_of(module)) == shop.run(1, answer_of(module), claims=2) == "1"
    said = shop.run(2, answer_of(module))
    assert "undefined symbol: from_torch_1" in said
    assert said.splitlines()[-1] == (
        f"{'OSError' if 'library.so' in files.values() else 'ImportError'}: ext 1+cu124.torch2.1.0 was built for torch "
        "2.1.0 with CUDA 12.4, and does not load under torch 2.2.0 with CUDA 12.4, which is installed now. "
        "Install its wheel for this torch, go back to torch 2.1.0, or build it again: `rebuild it`."
    )


def test_under_its_own_torch_a_labelled_wheel_hooks_nothing_and_under_another_its_fallback_works(shop):
    shop.install(shop.labelled({"ext/__init__.py": FALLBACK.format("."), "ext/native.abi3.so": "module.so"}, 1))
    hooks = "(list(sys.meta_path), ctypes.CDLL.__init__)"
    code = f"import sys, ctypes; before = {hooks}; import ext; "
    code += f"print(ext.answer, before == {hooks}, 'torch' in sys.modules)"
    assert (shop.run(1, code), shop.run(2, code)) == ("1 True False", "slow False False")


@pytest.mark.parametrize(("files", "module"), [*LAYOUTS.values(), (BESIDE, "ext")], ids=[*LAYOUTS, "find_spec"])
def test_a_merged_wheel_follows_torch(shop, files, module):
    shop.install_merged(files)
    assert [shop.run(number, answer_of(module)) for number in (1, 2)] == ["1", "2"]
    assert not (shop.site / "shared/__init__.py").exists() and not list(shop.site.glob("_ext*.pth"))


def test_with_no_build_that_fits_it_says_what_it_has_and_what_to_run(shop):
    shop.install_merged(LAYOUTS["a package"][0])
    assert shop.run(3, "import ext").splitlines()[-4:] == [
        "ImportError: ext 1 has no build for torch 2.3.0 with CUDA 12.4. "
        "It has builds for torch 2.1.0 with CUDA 12.4, torch 2.2.0 with CUDA 12.4.",
        "  Look for a newer release: `pip install --upgrade ext`.",
        "  Or change torch: `pip install torch==2.2.0`.",
        "  Or build it for this torch: `rebuild it`.",
    ]


def test_plain_python_beside_the_binaries_keeps_its_fallback(shop):
    shop.install_merged({"ext/__init__.py": FALLBACK.format(""), "native.abi3.so": "module.so"})
    assert [shop.run(number, answer_of("ext")) for number in (2, 3)] == ["2", "slow"]


def test_a_merged_package_behaves_as_a_plain_one(shop):
    shop.install_merged(
        {
            "ext/__init__.py": '"""The manual."""\nfrom .native import answer\nclass Thing: pass',
            "ext/native.abi3.so": "module.so",
            "ext/__main__.py": "from . import answer; print('package', answer)",
            "ext/table.txt": "data",
            "ext/py.typed": "",
            "tool.py": "import ext\nif __name__ == '__main__': print('module', ext.answer)",
            "tests/__init__.py": "whose = 'the wheel'",
        }
    )
    write_files(shop.user.root, {"tests/__init__.py": "whose = 'mine'"})
    code = """if True:
        import importlib, pickle, pkgutil, runpy
        from concurrent.futures import ThreadPoolExecutor
        print({module.answer for module in ThreadPoolExecutor(8).map(__import__, ["ext"] * 8)})
        import ext, tests
        print(ext.__doc__, type(pickle.loads(pickle.dumps(ext.Thing()))), pkgutil.get_data("ext", "table.txt"))
        print(importlib.reload(ext) is ext, ext.native.answer, tests.whose)
    """
    assert shop.run(1, code).splitlines() == ["{1}", "The manual. <class 'ext.Thing'> b'data'", "True 1 mine"]
    for name, printed in [("ext", "package 1\n"), ("tool", "module 1\n")]:
        assert subprocess.check_output([shop.user.python, "-B", "-m", name], text=True) == printed
    assert "from .native import answer as answer" in (shop.site / "ext/__init__.pyi").read_text()
    assert (shop.site / "ext/py.typed").exists()


def test_both_kinds_of_wheel_work_under_python_37(binaries, tmp_path):
    files = LAYOUTS["a package over a top-level module"][0]
    python = from_conda_forge("python=3.7") / "bin/python"
    labelled, merged = (Shop(binaries, tmp_path / name, python) for name in ("a", "b"))
    labelled.install(labelled.labelled(files, 1))
    merged.install_merged(files)
    assert "was built for torch 2.1.0" in labelled.run(2, answer_of("ext"))
    assert merged.run(2, answer_of("ext")) == "2"


@pytest.mark.parametrize(
    ("more", "requires", "cause"),
    [
        ({}, ["triton==3.1"], "only one requires triton==3.1"),
        ({"ext-1.data/scripts/tool": "library.so"}, [], "differ in scripts/tool"),
        ({"ext.pth": "import ext"}, [], "differ in ext.pth"),
    ],
)
def test_builds_that_one_wheel_cannot_hold_are_refused(shop, more, requires, cause):
    files = LAYOUTS["a package"][0]
    with pytest.raises(CheckFailed, match=cause):
        shop.merged(shop.labelled(files, 1), shop.labelled(files | more, 2, *requires))


def test_a_requirement_that_pypi_refuses_leaves_an_extra_and_is_otherwise_warned_of(shop):
    requires = ["numpy", "a @ https://example.org/a.zip", "b @ git+https://example.org/b ; extra == 'test'"]
    with unpacked(shop.merged(shop.labelled(LAYOUTS["a package"][0], 1, *requires))) as wheel:
        assert wheel.headers("METADATA").get_all("Requires-Dist") == ["torch", *requires[:2]]
    assert ["requires a by a URL" in shop.warnings[0], "b is left out" in shop.warnings[1]] == [True, True]
