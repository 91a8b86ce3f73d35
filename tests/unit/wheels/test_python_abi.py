import pytest
from packaging.tags import Tag

from torchmatrix.wheels.binary import Binary
from torchmatrix.wheels.label import _tags
from torchmatrix.wheels.python_abi import tag_problems


def binary(path, *symbols, defined=("PyInit__C",), needed=()):
    return Binary(path, "x86_64", True, None, needed, (), dict.fromkeys(symbols), frozenset(defined), frozenset(), ())


def module(abi):
    return binary(f"ext/_C.cpython-{abi}-x86_64-linux-gnu.so", "PyModule_Create2")


@pytest.mark.parametrize(
    ("tag", "binaries", "is_true"),
    [
        ("cp37-cp37m", [module("37m")], True),
        ("cp37-none", [module("37m")], True),
        ("cp313-cp313", [module("313t")], False),
        ("cp312-cp312", [module("311"), module("312")], True),
        ("cp312-cp312", [binary("ext/_C.so", "PyModule_Create2")], True),
        ("cp39-abi3", [binary("ext/_C.abi3.so", "PyModule_Create2", "_Py_NoneStruct", "_Py_Dealloc")], True),
        ("cp39-abi3", [binary("ext/_C.abi3.so", "PyFrame_GetBack")], False),
        ("cp310-abi3", [binary("ext/_C.abi3.so", "PyObject_GetBuffer")], False),
        ("cp311-abi3", [binary("ext/_C.abi3.so", "PyObject_GetBuffer")], True),
        ("cp39-abi3", [binary("ext/_C.abi3.so", "PyModule_Create2", needed=("libtorch_python.so",))], False),
        ("py3-none", [binary("ext/ops.cpython-311-x86_64-linux-gnu.so", defined=())], True),
    ],
)
def test_a_tag_is_true_if_its_pythons_can_load_the_binaries(tag, binaries, is_true):
    assert (not list(tag_problems(Tag(*tag.split("-"), "linux_x86_64"), binaries))) == is_true


@pytest.mark.parametrize(
    ("path", "tag"), [("_C.abi3.so", "cp39-abi3"), ("_C.cpython-311-x86_64-linux-gnu.so", "cp311-cp311")]
)
def test_a_build_keeps_a_projects_abi3_tag_only_if_it_is_true(path, tag):
    (given,) = _tags(frozenset([Tag("cp39", "abi3", "linux_x86_64")]), [binary(path, "PyModule_Create2")], "3.11")
    assert f"{given.interpreter}-{given.abi}" == tag
