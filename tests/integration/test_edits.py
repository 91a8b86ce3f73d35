"""After an edit, or with one more arch, few steps run again, and the object file is that of a build from nothing."""

import pytest

from support.compilers import Workspace
from torchmatrix.wheels.kernels import binary_code, code_differences

LIBRARY = """namespace at {
  __device__ inline int twice(int x) { return 2 * x; }
  __device__ inline int thrice(int x) { return 3 * x; }
  inline int unreached() { return no_such_name; }
}"""
SOURCE = """#include <ATen/library.h>
static __constant__ int table[2] = {5, 6};
template <class T> __device__ T offset;
namespace ops {
static __device__ int helper(int x) { return x + table[x & 1]; }
template <class T> __global__ void fill(T* out) {
  #pragma unroll
  for (int i = 0; i < 4; ++i) out[i] = at::twice(helper(out[i])) + offset<T>;
}
int launch(float* out) { fill<<<1, 32>>>(out); return __LINE__; }
}
"""
CUB = """#include <cassert>
#include <cub/block/block_reduce.cuh>
using Reduce = cub::BlockReduce<int, 64>;
template <class R> __global__ void total(int* out) { CHECK; *out = R().Sum(out[threadIdx.x]); }
void launch(int* out) { total<Reduce><<<1, 64>>>(out); }
"""


def compiled(folder, source, *flags, after=None, **options):
    workspace = Workspace(folder, {"k.cu": source}, **{"library": LIBRARY} | options)
    (workspace.inherit(after) if after else workspace).compile("k.cu", *flags)
    return workspace


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("edits") / "first", SOURCE)


def test_the_host_does_without_the_kernels_bodies_and_registers_all_that_they_use(first):
    library = LIBRARY.replace("no_such_name", "0")
    plain = compiled(first.folder.parent / "plain/w", SOURCE, library=library, plain=True)
    assert first.last_how == "pruned" and first.made("host.s") == 1 and first.messages == ""
    assert code_differences(*(binary_code(each.object_file, "out.o") for each in (plain, first))) == []
    symbols = [sorted(each.run("nm", "--just-symbols", "out.o").stdout.split()) for each in (plain, first)]
    assert symbols[0] == symbols[1] and any("offset" in name for name in symbols[0])


@pytest.mark.parametrize(
    ("old", "new", "prunings", "host_compiles"),
    [
        ("i < 4", "i < 8", 0, 0),
        ("x + table", "x - table", 0, 0),
        ("out[i] = at", "out[i] += at", 0, 0),
        ("x + table[x & 1]", "x * x + table[x & 1] / (x ? x : 7)", 0, 0),
        ("at::twice", "at::thrice", 1, 0),
        ("<<<1, 32>>>", "<<<1, 64>>>", 0, 1),
        ("  #pragma unroll\n", "", 0, 1),
    ],
    ids=["a kernel", "a device function", "temporaries", "size", "another library name", "the host", "a line less"],
)
def test_an_edit(first, old, new, prunings, host_compiles, tmp_path):
    edited = compiled(first.folder.with_name(tmp_path.name), SOURCE.replace(old, new), after=first)
    assert (edited.last_how != "stock", edited.made("bodies"), edited.made("host.s")) == (True, prunings, host_compiles)
    cold = compiled(first.folder.with_name(f"cold-{tmp_path.name}"), SOURCE.replace(old, new))
    assert edited.object_file.read_bytes() == cold.object_file.read_bytes() != first.object_file.read_bytes()


def test_a_function_that_an_earlier_declaration_gives_to_the_host_keeps_its_body(tmp_path):
    source = "#include <ATen/library.h>\n#include <cstdio>\n__host__ __device__ int seven();\n"
    source += '__device__ int seven() { return 7; }\nint main() { std::printf("%d", seven()); }\n'
    assert compiled(tmp_path / "w", source).printed() == ["7"]


@pytest.mark.parametrize(
    ("check", "flag", "runs"),
    [
        ("", "-O2", 1),
        ("assert(out)", "-O2", 3),
        ("", "-lineinfo", 3),
        ("out[1] = sizeof(__PRETTY_FUNCTION__)", "-O2", 3),
    ],
    ids=["in names", "in a message", "in debug information", "in a constant"],
)
def test_one_more_arch_although_cub_names_them_all(check, flag, runs, tmp_path):
    source, archs = CUB.replace("CHECK", check), ("sm_70", "sm_80", "sm_90")
    fewer = compiled(tmp_path / "fewer", source, flag, archs=archs[:2])
    more = compiled(tmp_path / "more", source, flag, after=fewer, archs=archs)
    assert more.made(".ptx") == runs and b"700_800_900_NS" in more.object_file.read_bytes()
    if runs == 1:
        cold = compiled(tmp_path / "cold", source, flag, archs=archs)
        assert more.object_file.read_bytes() == cold.object_file.read_bytes()


def test_the_same_text_in_another_folder_keeps_its_own_name(tmp_path):
    text = "#include <cstdio>\nconst char* where() { return __builtin_FILE(); }\n#include <ATen/library.h>\n"
    work = Workspace(tmp_path / "w", dict.fromkeys(["a/k.cpp", "b/k.cpp"], text + "int main() { puts(where()); }"))
    for folder in "ab":
        work.run("sh", "-c", f"cd {folder} && g++ -I{tmp_path}/site-packages/torch/include -c k.cpp -o ../out.o")
        assert work.printed() == [f"./{folder}/k.cpp"]
