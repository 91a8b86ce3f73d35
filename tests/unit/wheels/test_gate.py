from types import SimpleNamespace

from torchmatrix.compat.spelling import read_archs
from torchmatrix.inside.shared.fatbin import Entry
from torchmatrix.wheels.audit import Audit
from torchmatrix.wheels.gate import gate_problems, gate_warnings


def audit_of(**targets):
    entries = [Entry(target, sha256) for sha256, target in targets.items()]
    return Audit([SimpleNamespace(path="a.so", entries=entries, versions=frozenset())], [])


def test_a_binary_that_lacks_an_arch_of_its_command_is_a_problem():
    problems = list(gate_problems(audit_of(a="sm_61"), {"a": ["sm_61", "sm_86"]}))
    assert problems == ["a.so holds sm_61 and no PTX, where sm_61 sm_86 and no PTX was planned"]


def test_code_from_the_toolkits_static_libraries_is_allowed_and_serves_no_planned_arch():
    audit, compiled = audit_of(a="sm_86", cufft="sm_61"), {"a": ["sm_86"], "cufft": []}
    assert list(gate_problems(audit, compiled)) == []
    assert list(gate_warnings(audit, compiled, read_archs("6.1;8.6"))) == [
        "a.so does not run on sm_61: it holds sm_86 and no PTX"
    ]
