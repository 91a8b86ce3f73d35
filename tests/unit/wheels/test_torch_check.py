import ast

from hypothesis import given
from hypothesis import strategies as st

from torchmatrix.wheels.torch_check import with_import

TOPS = ["", "\ufeff", "#!/usr/bin/env python\n", "# coding: latin-1\n"]
DOCSTRINGS = ["", '"""Caf\u00e9."""\n', "'''a\nimport b\n'''\n", '("a"\n "b")\n', 'r"a"; \n']
FUTURES = ["", "from __future__ import annotations\n", "from __future__ import (\n  division,\n)  # why\n"]
BODIES = ["", "x\n", "from . import _C\n", "@a\ndef b(): ...\n", "try:\n\timport a\nexcept E: pass\n", "if a: \\\n b\n"]
GAPS = st.sampled_from(["", "\n", "  # a comment\n", "\f\n"])


@given(*map(st.sampled_from, (TOPS, DOCSTRINGS, FUTURES, BODIES, ["\n", "\r\n"])), GAPS, st.booleans())
def test_the_import_comes_first_and_the_rest_means_what_it_did(top, docstring, future, body, ending, gap, is_cut):
    text = top + gap.join([docstring, future, body])
    text = (text.removesuffix("\n") if is_cut else text).replace("\n", ending)
    code = text.encode("latin-1" if "latin" in top else "utf-8")
    compile(changed := with_import(code), "__init__.py", "exec")
    statements = ast.parse(changed).body
    assert "import _torch_check" in ast.unparse(statements.pop(bool(docstring) + bool(future)))
    assert list(map(ast.dump, statements)) == list(map(ast.dump, ast.parse(code).body))


def test_code_for_a_later_python_gets_it_too_and_what_cannot_be_read_is_left_alone():
    assert with_import(b"lazy import a ?? b\n").endswith(b"    pass\nlazy import a ?? b\n")
    assert with_import(b'"""never closed') == b'"""never closed'
