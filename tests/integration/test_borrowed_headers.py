"""A device pass takes torch's operator headers from the host's pass only where that gives the stock text."""

import os
import re

import pytest

from support.compilers import Workspace
from torchmatrix.inside.compiler.cached.passes import SharedHeaders
from torchmatrix.inside.compiler.prune.preprocessed import Preprocessed
from torchmatrix.wheels.kernels import binary_code, code_differences

ONCE = "#pragma once\n"
COMMON = {
    "ATen/Tensor.h": ONCE + "#include <c10/macros/Macros.h>\n#define TORCH_API\nnamespace at { struct Tensor {}; }",
    "ATen/ops/add_ops.h": ONCE + "#include <ATen/Tensor.h>\nnamespace at { struct TORCH_API add_ops {}; }",
    "ATen/ops/add.h": ONCE + "#include <ATen/ops/add_ops.h>\n\nnamespace at { TORCH_API Tensor add(add_ops); }",
    "ATen/ops/one.h": ONCE + "namespace at { int twin(); }",
    "ATen/ops/other.h": ONCE + "namespace at { int twin(); }",
}
ALL = "".join(f"#include <ATen/{name}.h>\n" for name in ("Tensor", "ops/add", "ops/add_ops", "ops/add", "ops/own"))
ON_DEVICE = "#ifdef __CUDA_ARCH__\n{}\n#endif\n"

# What comes before the includes, and the header ops/own.h. Each makes the host's text of that header wrong for a GPU.
TRAPS = {
    "it tests a macro": ("", "#ifdef __CUDA_ARCH__\nconstexpr int n = 1;\n#else\nconstexpr int n = 2;\n#endif"),
    "it uses a macro": (
        "#define THE_VALUE 2\n" + ON_DEVICE.format("#undef THE_VALUE\n#define THE_VALUE 1"),
        "constexpr int n = THE_VALUE;",
    ),
    "it uses a macro that looks like a plain name": (
        "#define value 2\n" + ON_DEVICE.format("#undef value\n#define value 1"),
        "constexpr int n = value;",
    ),
    "only a GPU's pass reads the header that makes a macro of its word": (
        "constexpr int value = 2;\n" + ON_DEVICE.format('#include "device.h"'),
        "constexpr int n = value;",
    ),
    "only the host has the standard header that it includes already": (
        "constexpr int n = 2;\n#ifndef __CUDA_ARCH__\n#include <cfloat>\n#endif",
        "#include <cfloat>",
    ),
    "it sets a macro": ("constexpr int n = 2;", "#define n 1"),
    "it counts": ("#define n __COUNTER__", "constexpr int first = __COUNTER__;"),
    "only the host has what it includes already": (
        "#ifndef __CUDA_ARCH__\n#include <ATen/n.h>\n#else\nconstexpr int n = 2;\n#endif",
        "#include <ATen/n.h>",
    ),
}


def workspace_with(folder, headers, source, **options):
    work = Workspace(folder, {"k.cu": source, "device.h": "#define value 1\n"}, library=ALL, **options)
    for name, text in (COMMON | headers).items():
        path = folder.parent / "site-packages/torch/include" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text + "\n")
        os.utime(path, (0, 0))
    return work


def placed_words(text):
    source = Preprocessed(text, {})
    return [(word[0], source.place_of(word.start())) for word in re.finditer(r"\S+", source.code)]


@pytest.mark.parametrize("flag", ["-I", "-isystem"])
def test_the_text_that_is_put_together_is_the_stock_one(flag, tmp_path, monkeypatch):
    work = workspace_with(tmp_path / "w", {"ATen/ops/own.h": "int again();"}, f"{ALL}int last;")
    monkeypatch.chdir(work.source)

    def text(*flags):
        return work.run("g++", "-E", "-xc++", *flags, f"{flag}{tmp_path}/site-packages/torch/include", "k.cu").stdout

    shared = SharedHeaders(text(), str(tmp_path / "empty"), [])
    assert shared.write_empty_headers("g++ -DNAME=add_ops") and not shared.write_empty_headers(
        "g++ -D add_ops=__CUDA_ARCH__"
    )
    short = text("-D__CUDA_ARCH__=860", f"-I{shared.folder}")
    assert "add_ops {" not in short
    assert placed_words(shared.restored(short)) == placed_words(text("-D__CUDA_ARCH__=860"))


def test_the_twin_of_a_borrowed_header_is_no_obstacle(tmp_path, monkeypatch):
    work = workspace_with(tmp_path / "w", {}, "#include <ATen/ops/one.h>\n#include <ATen/ops/other.h>")
    monkeypatch.chdir(work.source)
    preprocess = ("g++", "-E", "-xc++", "k.cu", f"-isystem{tmp_path}/site-packages/torch/include")
    host = work.run(*preprocess).stdout
    assert "other.h" not in host
    shared = SharedHeaders(host, str(tmp_path / "empty"), [])
    shared.write_empty_headers("g++")
    assert "int twin();" in shared.restored(work.run(*preprocess, f"-I{shared.folder}").stdout)


@pytest.mark.parametrize("trap", TRAPS)
def test_a_header_that_comes_out_otherwise_for_a_gpu_is_not_borrowed(trap, tmp_path):
    before, own = TRAPS[trap]
    after = "#ifndef FLT_DIG\n#define FLT_DIG 0\n#endif\n__global__ void fill(int* out) { *out = n + FLT_DIG; }"
    source = f"{before}\n#include <ATen/library.h>\n{after}"
    headers = {"ATen/ops/own.h": ONCE + own, "ATen/n.h": ONCE + "#define n 1"}
    plain, fast = (workspace_with(tmp_path / str(flag), headers, source, plain=flag) for flag in (True, False))
    assert (plain.compile("k.cu"), fast.compile("k.cu")) == ("stock", "pruned")
    assert code_differences(*(binary_code(each.object_file, "out.o") for each in (plain, fast))) == []
