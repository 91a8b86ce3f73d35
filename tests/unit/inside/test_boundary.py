"""The host and the steps agree on their types, and the steps need nothing but Python 3.7's standard library."""

import ast
import sys
from importlib import import_module
from pathlib import Path

import pytest

from torchmatrix import inside
from torchmatrix.inside.building.activate import result_deciding_code
from torchmatrix.inside.shared import building, probing, testing
from torchmatrix.inside.shared.messages import Request, read_message, write_message

REQUESTS = [kind for kind in Request.__subclasses__() if sys.modules[kind.__module__] in (building, probing, testing)]
FILES = sorted(Path(inside.__file__).parent.rglob("*.py"))


@pytest.mark.parametrize("kind", REQUESTS, ids=lambda kind: kind.__name__)
def test_each_request_names_a_step_that_takes_it_and_returns_its_result(kind):
    (result,) = kind.__orig_bases__[0].__args__
    assert import_module(f"torchmatrix.inside.{kind.module}").main.__annotations__ == {
        "request": kind.__name__,
        "work": "str",
        "return": result.__name__.replace("NoneType", "None"),
    }


def test_a_message_comes_back_as_it_was_sent(tmp_path):
    reports = {"caf\u00e9/_C.so": probing.LoadReport(missing_symbols={"_Z1f": "f"}), "b.so": probing.LoadReport()}
    sent = probing.LinkageResult(probing.TorchFacts("2.6.0", cxx11_abi=False), reports)
    write_message(file := str(tmp_path / "message.json"), sent)
    assert read_message(file) == sent


def test_every_module_is_python_37_and_imports_only_the_standard_library():
    trees = [ast.parse(file.read_bytes(), str(file), feature_version=(3, 7)) for file in FILES]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    names = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    names |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    assert {name.partition(".")[0] for name in names} <= sys.stdlib_module_names


def test_the_compiler_cache_is_keyed_on_the_code_that_runs_and_prunes_the_steps():
    assert {"dryrun.py", "steps.py", "pruner.py", "declarations.py"} <= {file.name for file in result_deciding_code()}
