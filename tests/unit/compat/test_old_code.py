import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from torchmatrix.compat import old_code
from torchmatrix.inside.shared.cpp_text import without_comments
from torchmatrix.inside.shared.layout import HEADERS
from torchmatrix.sources.old_cpp import apply_patch

RULES = old_code.rules()


def test_every_header_is_named_by_a_rule_or_by_another_header():
    texts = {file.name: file.read_text() for file in Path(HEADERS).iterdir()}
    named = {rule.include for rule in RULES.values() if not rule.include.startswith("<")} - {""}
    named |= {name for text in texts.values() for name in re.findall(r'#include "(.+)"', text)}
    assert named | {"warp_masks.cuh"} == texts.keys()


@pytest.mark.parametrize(
    ("rule", "versions", "applies"),
    [
        ("at-check", {"torch": "1.4.0"}, False),
        ("at-check", {"torch": "1.5.0"}, True),
        ("cub-names", {"CUDA": "12.9"}, False),
        ("cub-names", {"CUDA": "13.0"}, True),
        ("werror", {"gcc": "7"}, True),
    ],
)
def test_a_rule_applies_after_its_last_version(rule, versions, applies):
    assert RULES[rule].applies(versions) is applies


@pytest.mark.parametrize(
    ("rule", "code", "is_used"),
    [
        ("dispatch-type", "AT_DISPATCH_FLOATING_TYPES(\n  x.type(), ...)", True),
        ("dispatch-type", 'AT_DISPATCH_FLOATING_TYPES_AND(at::kHalf, all.at(0).type(), "k", ...)', True),
        ("dispatch-type", 'AT_DISPATCH_FLOATING_TYPES(x.type().scalarType(), "k", f(x.type(), 1))', False),
        ("at-check", "#define AT_CHECK TORCH_CHECK\nAT_CHECK(a);", False),
        ("thc-header", "#if TORCH_VERSION_MAJOR < 2\n#include <THC/THC.h>\n#endif", False),
        ("other-th-header", "#include <THC/THCAtomics.cuh>", False),
        ("texture-references", "#if CUDART_VERSION < 12000\ntexture<float, 2> image;\n#endif", False),
        ("texture-references", "#if CUDART_VERSION >= 9000\ntexture<float, 2> image;\n#endif", True),
        ("template-stubs", "template <int N> __global__ void k(float* x);", True),
        (
            "template-stubs",
            "template <int N> __global__ void k(int);\ntemplate <int N> __global__ void k(int) {}",
            False,
        ),
        ("device-properties", "int clockRate = settings.clockRate;", False),
    ],
)
def test_a_use_is_found_unless_the_project_has_seen_to_it(rule, code, is_used):
    assert bool(RULES[rule].use_in(code)) is is_used


@pytest.mark.parametrize(
    ("rule", "old", "new"),
    [
        (
            "dispatch-type",
            'AT_DISPATCH_X(a->type(), "k", f(b.type(), 1))',
            'AT_DISPATCH_X(a->scalar_type(), "k", f(b.type(), 1))',
        ),
        ("at-index-error", 'AT_INDEX_ERROR("no")', 'TORCH_CHECK_INDEX(false, "no")'),
        ("dispatch-and-half", "AT_DISPATCH_ALL_TYPES_AND_HALF(t", "AT_DISPATCH_ALL_TYPES_AND(at::ScalarType::Half, t"),
        ("type-factories", "a.type().tensor(), a.type().zeros({1})", "at::empty(a.type()), at::zeros(a.type(), {1})"),
        (
            "device-properties",
            "2 * s->cards[0].clockRate",
            "2 * cuda_device_attribute(s->cards[0], cudaDevAttrClockRate)",
        ),
    ],
)
def test_a_patch_changes_nothing_else_whatever_the_encoding(tmp_path, rule, old, new):
    (tmp_path / "a.cu").write_bytes(f"// 卷积\r\n{old}\r\n".encode("gbk"))
    apply_patch(RULES[rule], ["a.cu"], tmp_path)
    assert (tmp_path / "a.cu").read_bytes() == f"// 卷积\r\n{new}\r\n".encode("gbk")


@settings(derandomize=True)
@given(st.lists(st.sampled_from(["x ", "\n", "/* no\n no */", "// no\n", '"http://x"', '"\\"/*"'])))
def test_comments_go_and_strings_and_line_numbers_stay(parts):
    kept = ["\n" if "no" in part else part for part in parts]
    assert without_comments("".join(parts)) == "".join(kept)
