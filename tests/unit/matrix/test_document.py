"""matrix.yaml is read however people type and save it, within limits on its size."""

import codecs
import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchmatrix.errors import BadInput

CLEAN = """\
archs: [sm_75, sm_86]
combinations:
  - cuda: "12.8"
    torch: "2.10.0"
    python: ["3.10"]
default: [cu128]
build: {network: true, requires: [cython]}
"""
ONE = 'combinations: [{cuda: "12.4", torch: "2.6.0"}]\n'


@pytest.mark.parametrize(
    "variant",
    [
        CLEAN.replace('"', ""),
        CLEAN.replace('"2.10.0"', "2.10"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "  \n\n"),
        CLEAN.replace(": ", ":\u00a0"),
        CLEAN.replace('"12.8"', "\u201c12.8\u201d"),
        CLEAN.replace("[cu128]", "CU128").replace("true", "Yes").replace("[cython]", "Cython"),
        CLEAN.replace('["3.10"]', "PY310").replace('"12.8"', "Cu128"),
        CLEAN.replace("[sm_75, sm_86]", "7.5;8.6+PTX"),
        CLEAN.replace("[sm_75, sm_86]", "[RTX 3090, 75, SM86]"),
        CLEAN.replace("  - cuda", "    cuda"),
        f"---\n{CLEAN}test:\nexclude:\n...\n",
        CLEAN.replace('cuda: "12.8"', '<<: {cuda: "12.8", torch: "2.9.0"}'),
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        f"# caf\u00e9\n{CLEAN}".encode("cp1252"),
        codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
        CLEAN.replace('"12.8"', "\u201c12.8\u201d").replace(": ", ":\u00a0").encode("cp1252"),
        f"# \u3001\u884c\u5217\u2026\n{CLEAN}".encode("shift_jis"),
        f"# \u7f16\u8bd1\u77e9\u9635\n{CLEAN}".encode("gbk"),
    ],
)
def test_a_variant_gives_the_same_plan_as_the_clean_file(read, variant):
    clean, found = read(CLEAN), read(variant)
    assert [each.id for each in clean.combinations] == ["cu128-torch2.10.0-py310"]
    assert (found.combinations, found.default) == (clean.combinations, clean.default)
    assert found.settings.build == clean.settings.build


def test_anchors_share_values(read):
    matrix = read("combinations:\n- &a {cuda: 12.4, torch: 2.6.0, archs: &b [86]}\n- {<<: *a, cuda: 11.8}\narchs: *b\n")
    assert [each.id for each in matrix.combinations] == ["cu124-torch2.6.0-py311", "cu118-torch2.6.0-py311"]


@pytest.mark.parametrize(
    ("content", "line", "message"),
    [
        (CLEAN + "archs: [sm_90]\n", 8, "'archs' is repeated; it is also on line 1"),
        (CLEAN.replace("    torch", "\ttorch"), 4, "tab"),
        (CLEAN.replace("  - cuda", "\t- cuda"), 3, "tab"),
        (CLEAN.replace("sm_86]", "sm_86"), 2, "not YAML"),
        (CLEAN.replace("[cu128]", "[*py310]"), 6, "Quote text that starts with `*`"),
        (CLEAN.replace("default", "\x07default"), 6, "control character"),
        (f"{CLEAN}---\n{CLEAN}", 9, "second YAML document"),
        ("a: &a [*a]\n", 1, "no earlier anchor"),
        ("", 1, "combinations:"),
        ("- 12.4\n", 1, "combinations:"),
    ],
)
def test_what_is_not_a_matrix_is_refused_at_its_line(refusal, content, line, message):
    found_line, found = refusal(content)
    assert message in found
    assert found_line == line


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ONE + "#" * 2**20, "1 MiB"),
        ("a: " + "[" * 500_000, "20 levels"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(25)), "20 levels"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)), "aliases expanded"),
        (f"a: &a {'x' * 500_000}\nb: [*a, *a]\n", "aliases expanded"),
        ("combinations:\n" + "- {cuda: 12.4, torch: 2.6.0}\n" * 2001, "2,000 combinations"),
        (f"combinations: {{cuda: [{'12.4,' * 50}], torch: [{'2.6.0,' * 41}]}}", "2,000 combinations"),
    ],
    ids=["bytes", "depth", "depth by aliases", "values by aliases", "bytes by aliases", "entries", "product"],
)
def test_a_file_past_a_limit_is_refused(refusal, content, message):
    assert message in refusal(content)[1]


def test_the_largest_matrix_is_taken(read):
    entries = "".join(f"- {{cuda: 13.0, torch: 3.{n // 50}.{n % 50}, image: own}}\n" for n in range(2000))
    assert len(read(f"combinations:\n{entries}").combinations) == 2000


@given(
    st.lists(
        st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 6), st.text("[]{}:,-&*!|>'\"#?%\t\n 0a.", max_size=3))
    )
)
def test_any_damage_gives_a_matrix_or_a_clear_error(read, edits):
    text = CLEAN
    for start, length, insert in edits[:4]:
        text = text[:start] + insert + text[start + length :]
    with contextlib.suppress(BadInput):
        assert read(text).combinations


@given(st.binary(max_size=60))
def test_any_bytes_are_refused_at_a_line(refusal, content):
    assert refusal(content)[0] >= 1
