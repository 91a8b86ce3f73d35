import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchmatrix.inside.compiler.prune.libraries import Libraries, libraries_in
from torchmatrix.inside.compiler.prune.preprocessed import Preprocessed, Unreadable
from torchmatrix.inside.compiler.prune.pruner import Pruner

LIBRARIES = Libraries(("/torch/",), (), ())


def unit(library, source):
    return f'# 0 "a.cpp"\n# 1 "/torch/a.h" 1\n{library}\n# 2 "a.cpp" 2\n{source}\n'


def pruned(library, source, bold=False):
    return Pruner(LIBRARIES, unit(library, source)).prune(bold=bold)[0].text


@pytest.mark.parametrize(
    ("library", "source"),
    [
        ("namespace at { inline int f() { return IT; } }", "int g();"),
        ("namespace at { inline int f() { return IT; } }", 'auto text = "at::f()"; auto raw = R"x(" at::f() )x";'),
        ("namespace at { struct S { int f() { return IT; } }; }", "at::S s;"),
        ("namespace at { struct Node { IT a; }; } namespace jit { struct Node {}; }", "jit::Node node;"),
        ("struct A {}; template <class T> struct H; template <> struct H<A> { IT a; };", "H<int>* h;"),
        ("struct A { explicit A(int); }; struct B {}; int operator+(B, B); int operator+(A, IT);", "B b;"),
        ("namespace at { inline int size() { return IT; } }", "int f(Other o) { return o.size(); }"),
        ("constexpr int a = IT; extern IT b, c; typedef IT (*d)(int); using e = IT; enum { f = IT };", ""),
        (
            "namespace py { template <class T> struct H; template <> struct H<int> { IT a; }; }"
            "namespace at { template <class T> struct H {}; }",
            "at::H<int> h; int py;",
        ),
        ("namespace py { struct S { S(); }; inline S::S() { IT; } } namespace at { struct S {}; }", "at::S s;"),
        ("namespace py { struct F { IT a; }; } struct S { friend struct py::F; };", "S s; int F;"),
        ("struct S { static inline int a = 0; static constexpr int c = IT(); static inline void f() {} };", ""),
        ("const unsigned long IT = 1UL << 0x1f;", ""),
        ("template <class T> constexpr bool v = IT<T>(); template <class T> const int R<T>::IT = 1;", ""),
        ("struct Reg; using value = int; Reg IT(value);", ""),
        ("static_assert(IT, 0); extern template class V<IT>;", ""),
        ("#pragma nv_exec_check_disable IT\ntemplate <class T> void f() {}", "int g();"),
    ],
)
def test_what_nothing_reaches_goes(library, source):
    text = pruned(library, source)
    assert "IT" not in text and all(word in text for word in source.split())


@pytest.mark.parametrize(
    ("library", "source"),
    [
        ("namespace at { int f(int); int f(IT); }", "int a = at::f(1);"),
        ("namespace at { struct S {}; int f(S, IT = 0); }", "int a = f(at::S());"),
        ("namespace c10 { IT f(); } namespace at { using namespace c10; } namespace t = at;", "int a = t::f();"),
        ("namespace a { namespace b { IT f(); } } using namespace a;", "int c = b::f();"),
        ("namespace a { namespace b { IT f(); } } namespace c = a::b;", "int d = c::f();"),
        ("namespace a { IT f(); } namespace b = a; namespace c = b;", "int d = c::f();"),
        ("namespace a { IT f(); } namespace b { namespace c { using namespace a; } }", "int d = b::c::f();"),
        ("namespace a { namespace b { IT f(); } } namespace c { using namespace a; }", "int d = c::b::f();"),
        ("namespace a { IT f(); } namespace { using namespace a; }", "int d = f();"),
        ("inline namespace a { namespace b { IT f(); } }", "int d = b::f();"),
        ("namespace at { constexpr int k = IT; }", "namespace at { const int a = k; }"),
        ("namespace py { template <class> struct F; } struct S { friend struct py::F<IT>; };", "S s; py::F<int>* f;"),
        (
            "namespace c10 { template <class> struct F; } namespace at { using c10::F; }"
            "struct S { friend struct at::F<IT>; };",
            "S s; c10::F<int>* f;",
        ),
        ("namespace at { IT f(); }", "void g() { using namespace at; f(); }"),
        ("namespace at { IT f(); struct S { void g(); }; }", "void at::S::g() { f(); }"),
        ("namespace at { struct R { IT a; }; }", "namespace at { auto g() -> R; }"),
        ("namespace at { IT operator+(int, X); }", "using at::operator+;"),
        ("struct A { A(int); }; struct B {}; int operator+(B, B); IT operator+(A, A);", "B b;"),
        ("struct A {}; namespace at { IT operator+(A, A); }", "namespace at { int a = 1 + 1; }"),
        ("using A = int; template <class T> struct H; template <> struct H<A> { IT a; };", "H<int> h;"),
        (
            "struct A; template <class T, class U> struct H; template <class T> struct H<T, Not<A>> { IT a; };",
            "H<int> h;",
        ),
        ("struct S { S() : a{IT}, b(2) {} };", "S s;"),
        ("struct S { operator int() { return IT; } };", "S s;"),
        ("struct B { virtual void f(); }; struct D : B { void f() { IT; } };", "D d;"),
        ("enum Colour { red = IT, green };", "int a = green;"),
        ("typedef struct Tag { IT a; } First, *Second;", "Second a;"),
        ("typedef IT (*Callback)(int);", "Callback a;"),
        ("__attribute__((device)) inline int f(int i) { static const int IT[2] = {1, 2}; return IT[i]; }", ""),
        ("static Registrar a(IT);", ""),
        ("static const int a = IT();", ""),
        ("int exported() { return IT; }", ""),
        ("__attribute__((constructor)) static void f() { IT; }", ""),
        ("template class V<IT>;", ""),
        ("struct { IT a; } variable;", ""),
        ("template <int N> struct H<N, N < 0> { IT a; }; inline void f() {}", ""),
        ("inline void f() {\n#pragma pack(IT)\n}", ""),
    ],
)
def test_what_could_matter_stays(library, source):
    assert "IT" in pruned(library, source)


def test_a_long_shot_is_declared_so_that_calling_it_fails():
    library = "struct A { A(int); }; struct B {}; int operator+(B, B); inline int operator+(A, A) { return IT; }"
    text = pruned(library, "B b;", bold=True)
    assert "IT" not in text and re.search(r"operator\+\(A, A\)\s*{ ::__torchmatrix_left_out", text)


@pytest.mark.parametrize(
    ("source", "stays"),
    [("at::Slot s;", False), ("int a = at::count();", True), ("at::Slot s; PyObject o;", True)],
    ids=["torch only points to it", "torch calls Python", "the project names Python"],
)
def test_pythons_headers_stay_only_if_something_uses_python(source, stays):
    python = 'extern "C" { struct _object { IT a; }; typedef _object PyObject; int Py_Count(PyObject*);\n'
    python += '# 1 "/libc/a.h" 1\nint puts();\n# 3 "/python/Python.h" 2\n}'
    torch = "struct _object; using PyObject = _object;"
    torch += "namespace at { struct Slot { PyObject* p; }; inline int count() { return Py_Count(0); } }"
    text = unit(f'# 1 "/python/Python.h" 1\n{python}\n# 2 "/torch/a.h" 2\n{torch}', f"{source} int b = puts();")
    result = Pruner(Libraries(("/torch/",), ("/python/",), ("/libc/",)), text).prune(bold=True)[0].text
    assert ("IT" in result, "/python/" in result) == (stays, stays)
    assert re.search(r'extern "C" {.*int puts\(\);\s*}', result, re.S)


def test_what_stays_keeps_its_line_and_column():
    assert '# 3 "/torch/a.h"\n  int kept();' in pruned("int gone();\n\n  int kept();", "int a = kept();")


@pytest.mark.parametrize("library", ["namespace at { int f()", "int f() { {", 'auto a = "open;'])
def test_text_that_makes_no_sense_is_not_pruned(library):
    with pytest.raises(Unreadable):
        pruned(library, "")


def test_a_folder_is_torchs_only_if_its_headers_are_included():
    assert libraries_in(["/repo/torch/include/mine.h", "/repo/Python.h"], []).starts == ()
    assert "/env/include/ATen/" in libraries_in(["/env/include/c10/macros/Macros.h"], []).torch


def test_a_package_that_keeps_its_headers_among_pythons_is_not_taken_for_python():
    own = ["/python/Python.h", "/python/cpython/object.h", "/python/patchlevel.h"]
    assert libraries_in([*own, "/python/greenlet/greenlet.h"], []).python == tuple(sorted(own))


@given(st.lists(st.text("{}();\\\"'#Rx \n", max_size=8), max_size=5))
def test_no_literal_is_taken_for_code(texts):
    escaped = [text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") for text in texts]
    literals = [*(f'"{text}"' for text in escaped), *(f'R"end({text})end"' for text in texts), "'\"'", "'{'", "1'000"]
    source = Preprocessed(unit("", f"f({', '.join(literals)});"), {})
    assert len(source.code) == len(source.text)
    assert "".join(source.code.split()).replace("R0", "0") == "f(" + "0," * (len(literals) - 1) + "1'000);"


@given(st.lists(st.sets(st.integers(0, 7), max_size=2), min_size=8, max_size=8), st.sets(st.integers(0, 7), max_size=2))
def test_exactly_the_functions_that_calls_lead_to_stay(calls, roots):
    def body(called):
        return "{ " + "".join(f"at::f{number}(); " for number in sorted(called)) + "}"

    library = "".join(f"namespace at {{ inline void f{number}() {body(each)} }}\n" for number, each in enumerate(calls))
    expected = set(roots)
    for _ in calls:
        expected = expected.union(*(calls[number] for number in expected))
    assert set(map(int, re.findall(r"void f(\d)", pruned(library, f"void run() {body(roots)}")))) == expected
