"""The ways in which leaving out part of a header can silently change a program, each shown not to."""

import pytest

from support.compilers import Workspace
from torchmatrix.wheels.kernels import DATA, binary_code, code_differences

INCLUDE = "#include <ATen/library.h>\n"
# It does not compile, so a file that does has been pruned.
UNREACHED = "\nnamespace at { inline int unreached() { return no_such_name; } }\n"

# The library, a source, and part of the name of a kernel that must come of them.
TRAPS = {
    "a specialisation that the source never names": (
        """namespace at {
          struct Half { short bits; };
          template <class T> struct Unroll { static constexpr int value = 1; };
          using Narrow = Half;
          template <> struct Unroll<Narrow> { static constexpr int value = 4; };
          template <class T> struct Unroll<T*> { static constexpr int value = 8; };
        }""",
        """template <class T> __global__ void fill(int* out) { *out = at::Unroll<T>::value; }
        void launch(int* out) { fill<at::Half><<<1, 1>>>(out); fill<int*><<<1, 1>>>(out); }""",
        "fillIN2at4HalfE",
    ),
    "a host-only overload that changes a template argument": (
        """namespace at {
          struct Size { operator int() const { return 1; } };
          inline long widen(const Size&) { return 1; }
        }
        inline int widen(int) { return 1; }""",
        """template <class T> __global__ void fill(T* out) { *out = 1; }
        void launch() { fill<decltype(widen(at::Size()))><<<1, 1>>>(nullptr); }""",
        "fillIlE",
    ),
    "__COUNTER__ in a template argument": (
        "namespace at { inline int first() { return __COUNTER__; } inline int second() { return __COUNTER__; } }",
        """template <int N> __global__ void fill(int* out) { *out = N; }
        void launch(int* out) { fill<__COUNTER__><<<1, 1>>>(out); }""",
        "fillILi2E",
    ),
    "a host-only lambda in the launching function": (
        """namespace at { template <class F> void check(F message) { message(); } }
        #define CHECK(condition) if (!(condition)) at::check([] { return #condition; })""",
        """template <class F> __global__ void apply(int* out, F f) { *out = f(); }
        void launch(int* out) { CHECK(out); apply<<<1, 1>>>(out, [] __device__ { return 3; }); }""",
        "apply",
    ),
    "a kernel that only the library's own template instantiates": (
        "namespace at { template <class F> void for_each_type(F f) { f(1); f(1.0f); } }",
        """template <class T> __global__ void fill(T* out) { *out = 1; }
        void launch() { at::for_each_type([](auto zero) { fill<decltype(zero)><<<1, 1>>>(nullptr); }); }""",
        "fillIfE",
    ),
    "a kernel that only the Python module instantiates": (
        "",
        """template <class T> __global__ void fill(T* out) { *out = 1; }
        template <class T> void launch() { fill<T><<<1, 1>>>(nullptr); }
        struct Launcher { template <class T> static void of() { launch<T>(); } };
        extern "C" void PyInit_module() { Launcher::of<double>(); }""",
        "fillIdE",
    ),
    "static and anonymous kernels that only the Python module refers to": (
        "",
        """static __global__ void first(int* out) { *out = 1; }
        namespace { __global__ void second(int* out) { *out = 2; } }
        static void launch() { first<<<1, 1>>>(nullptr); second<<<1, 1>>>(nullptr); }
        extern "C" void PyInit_module() { launch(); }""",
        "second",
    ),
    "device code whose definition does not say so": (
        """namespace at { struct Twice { __device__ int of(int x) const; };
          inline int Twice::of(int x) const { return 2 * x; } }""",
        "__global__ void fill(int* out) { *out = at::Twice().of(*out); }",
        "fill",
    ),
    "a class whose only virtual function nothing names": (
        "namespace at { struct Shape { virtual int sides() const; char tag; }; }",
        "__global__ void fill(int* out) { *out = sizeof(at::Shape); }",
        "fill",
    ),
    "an intrinsic that only a library's template calls": (
        "namespace at { template <class T> __device__ T load(const T* x) { return __funnelshift_l(1, 2, __ldg(x)); } }",
        "__global__ void fill(int* out) { *out = at::load(out + 1); }",
        "fill",
    ),
    "a variable on the device that nothing uses": (
        """namespace at {
        #ifdef __CUDA_ARCH__
          static const __device__ int tag = 7;
        #else
          constexpr int tag = 7;
        #endif
          __device__ int counter;
        }""",
        "__global__ void fill(int* out) { *out = 1; }",
        "fill",
    ),
}


def kernels_of(workspace):
    return binary_code(workspace.object_file, "out.o")


@pytest.mark.parametrize("trap", TRAPS)
def test_a_trap_changes_no_kernel(trap, tmp_path):
    library, source, expected = TRAPS[trap]
    files = {"k.cu": INCLUDE + source}
    plain = Workspace(tmp_path / "plain", files, library=library, plain=True)
    assert plain.compile("k.cu", "--extended-lambda") == "stock"
    fast = Workspace(tmp_path / "fast", files, library=library + UNREACHED)
    assert fast.compile("k.cu", "--extended-lambda") == "pruned"

    assert any(expected in kernel for _, _, kernel in kernels_of(fast))
    assert code_differences(kernels_of(plain), kernels_of(fast)) == []
    # A kernel that the host does not know leaves a stub that launches nothing.
    stubs = [
        {line.split()[-1] for line in each.run("nm", "out.o").stdout.splitlines() if "__device_stub" in line}
        for each in (plain, fast)
    ]
    assert stubs[0] == stubs[1] != set()
    assert "torchmatrix" not in fast.messages


def test_an_overload_that_only_the_host_pass_keeps_still_chooses_the_kernel(tmp_path):
    library = "struct IValue { IValue(const Size&) {} }; inline long widen(const IValue&) { return 1; }"
    source = """struct Size {};
    #include <ATen/core/ivalue.h>
    inline int widen(...) { return 1; }
    template <class T> __global__ void fill(T* out) { *out = 1; }
    void launch() { fill<decltype(widen(Size()))><<<1, 1>>>(nullptr); }"""
    files = {"k.cu": source}
    fast = Workspace(tmp_path / "fast", files, library=library + UNREACHED, header="ATen/core/ivalue.h")
    assert fast.compile("k.cu") == "pruned"
    assert {kernel for _, _, kernel in kernels_of(fast)} - {DATA} == {"_Z4fillIlEvPT_"}


def test_each_arch_gets_what_its_own_code_reaches(tmp_path):
    library = (
        "namespace at { __device__ inline int old_way() { return 1; } __device__ inline int new_way() { return 2; } }"
    )
    source = """__global__ void fill(int* out) {
    #if __CUDA_ARCH__ >= 800
      *out = at::new_way();
    #else
      *out = at::old_way();
    #endif
    }"""
    files, archs = {"k.cu": INCLUDE + source}, ["sm_61", "sm_86", "compute_86"]
    plain = Workspace(tmp_path / "plain", files, library=library, archs=archs, plain=True)
    plain.compile("k.cu")
    fast = Workspace(tmp_path / "fast", files, library=library + UNREACHED, archs=archs, jobs=3)
    assert fast.compile("k.cu") == "pruned"
    assert {target for _, target, kernel in kernels_of(fast) if kernel != DATA} == set(archs)
    assert code_differences(kernels_of(plain), kernels_of(fast)) == []

    plain.write("k.cu", INCLUDE + source.replace("at::new_way()", "3") + "\n__global__ void extra() {}")
    plain.compile("k.cu", f"-I{tmp_path}", "-Dno_such_name=0")
    differences = code_differences(kernels_of(plain), kernels_of(fast))
    assert [line for line in differences if "fill" in line] == [
        "out.o: compute_86: _Z4fillPi differs",
        "out.o: sm_86: _Z4fillPi differs",
    ]
    assert "out.o: sm_61: _Z5extrav is only in the first wheel" in differences


# The library, and statements that print something that depends on what they do not name.
HOST = """
extern "C" int printf(const char*, ...);
namespace at {
  inline int say(int value) { printf("%d ", value); return value; }
  struct Registrar { explicit Registrar(int value) { say(value); } };
  constexpr int one = 1;
  static Registrar at_start(one);

  struct Base { virtual ~Base() {} virtual int kind() const { return 0; } virtual int unnamed() const; };
  inline int Base::unnamed() const { return 0; }
  struct Derived : Base { int kind() const { return 2; } };

  struct Range { int values[1] = {3}; };
  inline const int* begin(const Range& range) { return range.values; }
  inline const int* end(const Range& range) { return range.values + 1; }

  template <class T> int rank() { return 0; }
  template <> inline int rank<Range>() { return 4; }

  #pragma pack(push, 1)
  struct Unused { char a; };
  struct Packed { char a; int b; };
  #pragma pack(pop)

  struct Stream {};
  struct Item {};
  struct Boxed { Boxed(const Item&) {} };
  template <class T> auto prints(int) -> decltype(Stream() << T(), 6) { return 6; }
  template <class T> int prints(...) { return 0; }
  struct Never { explicit Never(int); };
  inline int operator<<(int, const Never&) { return 0; }
  inline int operator<<(const Stream&, const Boxed&) { return 7; }

  namespace detail { inline int versioned(long) { return 0; }
    inline namespace v2 { inline int versioned(int) { return 8; } } }
  using namespace detail;

  struct Traits { using Never = char; template <class T> static int size(T) { return 0; } };
  template <> inline int Traits::size(Never) { return 9; }
}
"""
LONG_SHOT = "at::say(at::Stream() << at::Item())"
MAIN = """
int main() {
  at::say(static_cast<const at::Base&>(at::Derived()).kind());
  for (int value : at::Range()) at::say(value);
  at::say(at::rank<at::Range>());
  at::say(sizeof(at::Packed));
  at::say(at::prints<at::Item>(0));
  CALL;
  at::say(at::versioned(0));
  at::say(at::Traits::size('a'));
}
"""


def test_the_stock_build_prints_what_the_next_test_expects(tmp_path):
    plain = Workspace(tmp_path / "w", {"a.cpp": INCLUDE + MAIN.replace("CALL", LONG_SHOT)}, library=HOST, plain=True)
    plain.compile("a.cpp")
    assert plain.printed() == list("123456789")


@pytest.mark.parametrize("source", ["main.cpp", "main.cu"])
@pytest.mark.parametrize("call", ["at::say(7)", LONG_SHOT])
def test_host_code_finds_what_it_does_not_name(source, call, tmp_path):
    fast = Workspace(tmp_path / "fast", {source: INCLUDE + MAIN.replace("CALL", call)}, library=HOST + UNREACHED)
    assert fast.compile(source) == "pruned"
    assert fast.printed() == list("123456789")
    assert "torchmatrix" not in fast.messages


def test_what_does_not_compile_pruned_is_compiled_the_stock_way_quietly_and_remembered(tmp_path):
    # `Later` is first declared in the parameters of a function that nothing calls.
    library = "namespace at { void unused(struct Later*); }"
    files = {"main.cpp": INCLUDE + 'extern "C" int puts(const char*); at::Later* p; int main() { puts("ran"); }'}
    fast = Workspace(tmp_path / "fast", files, library=library)
    assert (fast.compile("main.cpp"), fast.messages, fast.printed()) == ("stock", "", ["ran"])
    assert fast.compile("main.cpp", "-DUNRELATED") == "cached"


def test_a_real_error_reads_as_in_a_stock_build(tmp_path):
    files = {"k.cu": INCLUDE + "__global__ void fill(int* out) { *out = missing; }"}
    fast, plain = (Workspace(tmp_path / str(flag), files, plain=flag) for flag in (False, True))
    assert fast.compile("k.cu", code=2) == plain.compile("k.cu", code=2)
    assert fast.messages == plain.messages and 'identifier "missing" is undefined' in fast.messages


def test_the_projects_own_warnings_survive_pruning_and_the_cache(tmp_path):
    fast = Workspace(
        tmp_path / "fast", {"a.cpp": INCLUDE + "#warning careful\nvoid f() { int idle; }"}, library=UNREACHED
    )
    for how in ("pruned", "cached"):
        assert fast.compile("a.cpp", "-Wall") == how
        assert "careful" in fast.messages and "a.cpp:3:16: warning: unused variable" in fast.messages


def test_separately_compiled_device_code_links_in_a_folder_with_any_name(tmp_path):
    library = "namespace at { struct S { __device__ S(); int a; }; inline S::S() : a(1) {} }"
    files = {"k.cu": INCLUDE + "__global__ void fill(int* out) { *out = at::S().a; }"}
    fast = Workspace(tmp_path / "größe/fast", files, library=library + UNREACHED)
    assert fast.compile("k.cu", "-rdc=true", "-Xcompiler=-fPIC") == "pruned"
    fast.run("nvcc", "-dlink", "out.o", "-o", "linked.o")


@pytest.mark.parametrize("use", ["at::boxed()", "at::through_table()", "at::by_address()()"])
def test_a_body_that_was_not_expected_to_run_is_put_back_if_it_does(use, tmp_path):
    library = """namespace at {
      struct Box { explicit Box(int value) : value(value) {} int value; };
      struct Shape { virtual int sides() const { return 3; } };
      inline int three() { return 3; }
      constexpr auto by_address() { return &three; }
      inline auto boxed() { return Box(3).value; }
      inline auto through_table() { Shape shape; Shape* volatile any = &shape; return any->sides(); }
    }"""
    source = (
        f'#include <ATen/core/ivalue.h>\nextern "C" int printf(const char*, ...); int main() {{ printf("%d", {use}); }}'
    )
    fast = Workspace(tmp_path / "fast", {"a.cpp": source}, library=library + UNREACHED, header="ATen/core/ivalue.h")
    assert (fast.compile("a.cpp", "-O2"), fast.printed(), fast.messages) == ("pruned", ["3"], "")


NOTES = """extern "C" int puts(const char*);
namespace at {
inline int note(const char* what) { return puts(what); }
struct Reg { Reg(const char* what = "default") { note(what); } Reg(int*) { note("new"); } operator int() const; };
inline Reg::operator int() const { return note("conversion"); }
"""
# Nothing names any of these, and each prints its key while the program starts.
INITIALISERS = {
    "member": 'struct A { static inline int x = note("member"); };',
    "constant": 'struct B { inline static const int x = note("constant"); };',
    "default": "struct C { static inline Reg reg; };",
    "nested": 'struct D { struct E { static const inline Reg reg{"nested"}; }; };',
    "lambda": 'struct F { static inline bool x = [] { return note("lambda") > 0; }(); };',
    "typedef": 'typedef struct G { static inline int x = note("typedef"); } H;',
    "attribute": 'struct I { __attribute__((constructor)) static void f() { note("attribute"); } };',
    "special": 'template <class> struct J; template <> struct J<int> { static inline int x = note("special"); };',
    "literal": 'Reg exported("literal");',
    "named": 'constexpr const char* label = "named"; Reg by_name(label);',
    "new": "static Reg fresh(new int);",
    "pointer": 'inline void* make() { note("pointer"); return nullptr; } static void* made(make());',
    "conversion": "extern Reg exported; const int converted = exported;",
    "base": """template <class T> struct K { static inline int k = note("base"); K() { (void)k; } };
        struct L : K<L> { L() {} };""",
    "outside": """template <class T> struct M { static int m; }; template <class T> int M<T>::m = note("outside");
        template struct M<int>;""",
    "template": """template <class T> int n = note("template"); template <class T> int relay() { return n<T>; }
        inline int never_called() { return relay<int>(); }""",
    "direct": """template <class T> struct O { static Reg o; }; template <class T> Reg O<T>::o("direct");
        inline void* unused() { return &O<int>::o; }""",
}


@pytest.mark.parametrize("source", ["main.cpp", "main.cu"])
def test_every_initialiser_runs_as_in_a_stock_build(source, tmp_path):
    files, library = {source: INCLUDE + "int main() {}"}, NOTES + "\n".join(INITIALISERS.values()) + "}"
    plain = Workspace(tmp_path / "plain", files, library=library, plain=True)
    plain.compile(source)
    fast = Workspace(tmp_path / "fast", files, library=library + UNREACHED)
    assert fast.compile(source) == "pruned"
    assert sorted(fast.printed()) == sorted(INITIALISERS)
    assert fast.printed() == plain.printed()


def test_a_constrained_function_before_a_namespace_keeps_what_that_namespace_uses(tmp_path):
    library = """
        inline int base() { return 4; }
        template <class T> requires (sizeof(T) > 1) T same(T x) { return x; }
        namespace detail { inline int more() { return base() + 1; } }
        struct Last {};
    """
    source = '#include <ATen/library.h>\n#include <cstdio>\nint main() { std::printf("%d", same(detail::more())); }'
    workspace = Workspace(tmp_path / "work", {"main.cpp": source}, library=library)
    assert workspace.compile("main.cpp", "-std=c++20") == "pruned" and workspace.printed() == ["5"]
