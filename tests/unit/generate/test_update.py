"""Choosing the rows for newer releases, and writing them into a matrix as people have saved it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from torchmatrix.errors import BadInput
from torchmatrix.generate.matrix_rows import add_rows
from torchmatrix.generate.update import Row, new_rows
from torchmatrix.matrix.matrix import read_matrix
from torchmatrix.packages.upstream import TorchBuild, devel_images

OLD, NEW = '{cuda: "12.4", torch: "2.6.0"}', '{cuda: "12.6", torch: "2.7.1"}'


def matrix_in(folder, text):
    (folder / "matrix.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_matrix(folder)


def build(torch, cuda, *, on_pypi=False):
    return TorchBuild(torch, cuda, {"3.11", "3.12"}, on_pypi)


def images_of(builds):
    return devel_images(f"{each.torch}-cuda{each.cuda}-cudnn9-devel" for each in builds)


def test_each_series_gets_its_last_patch_for_the_nearest_cuda_and_for_pypis(tmp_path):
    matrix = matrix_in(tmp_path, 'combinations: [{cuda: "11.8", torch: "2.5.1"}, {cuda: "12.4", torch: 2.6}]')
    builds = [build(torch, cuda) for torch in ("2.7.0", "2.7.1") for cuda in ("11.8", "12.6", "12.8")]
    builds += [build("2.11.0", "12.8"), build("2.11.0", "12.9"), build("2.11.0", "13.0", on_pypi=True)]
    assert new_rows(matrix, builds, {}) == ([Row("12.6", "2.7.1"), Row("12.8", "2.11.0"), Row("13.0", "2.11.0")], [])


def test_a_rows_own_archs_and_pythons_go_on_as_far_as_they_can(tmp_path):
    text = 'combinations: {cuda: "12.4", torch: "2.6.0", python: [3.9, 3.11], archs: [6.1, 8.0+PTX, 9.0]}'
    rows, _ = new_rows(matrix_in(tmp_path, text), [build("2.11.0", "13.0")], {})
    assert rows == [Row("13.0", "2.11.0", ["3.11"], ["sm_80+PTX", "sm_90"])]


def test_a_cuda_that_is_not_known_gets_the_archs_of_the_nearest_that_is(tmp_path):
    builds = [build("2.30.0", "15.0")]
    (row,), _ = new_rows(matrix_in(tmp_path, f"archs: [5.2, 9.0]\ncombinations: [{OLD}]"), builds, images_of(builds))
    assert (row.archs, row.image) == (["sm_90"], "docker.io/pytorch/pytorch:2.30.0-cuda15.0-cudnn9-devel")
    rows, (why,) = new_rows(matrix_in(tmp_path, f"archs: [5.2]\ncombinations: [{OLD}]"), builds, images_of(builds))
    assert rows == [] and "none of the matrix's archs" in why


def test_a_row_that_would_be_excluded_is_not_proposed(tmp_path):
    matrix = matrix_in(tmp_path, f"combinations: [{OLD}, {NEW}]\nexclude: [cu126]")
    builds = [build("2.8.0", "12.6"), build("2.8.0", "12.8", on_pypi=True)]
    assert new_rows(matrix, builds, {})[0] == [Row("12.8", "2.8.0")]


_BUILDS = st.builds(
    build,
    st.sampled_from(["2.11.0", "2.14.0", "2.14.1", "2.15.0", "2.30.0", "3.0.0"]),
    st.sampled_from(["12.6", "12.9", "13.0", "13.3", "13.4", "15.0"]),
    on_pypi=st.booleans(),
)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(
    st.lists(_BUILDS, min_size=1, max_size=5, unique_by=lambda each: (each.torch, each.cuda)),
    st.sampled_from(["", "archs: [5.2]", "archs: [5.2, 8.6+PTX, 9.0a]"]),
    st.sampled_from(["", ", python: [3.9, 3.12]", ", archs: [6.1, 7.5]"]),
)
def test_whatever_is_proposed_makes_a_valid_matrix(tmp_path_factory, builds, top, own):
    matrix = matrix_in(folder := tmp_path_factory.mktemp("any"), f"{top}\ncombinations: [{OLD[:-1]}{own}}}]")
    rows, waiting = new_rows(matrix, builds, images_of(builds))
    add_rows(matrix, [row.text for row in rows])
    added = read_matrix(folder).combinations[len(matrix.combinations) :]
    assert {(each.torch, each.cuda) for each in added} == {(row.torch, row.cuda) for row in rows} and (rows or waiting)


@pytest.mark.parametrize(
    ("encoding", "mark", "newline"),
    [("utf-8", "", "\n"), ("utf-8", "\ufeff", "\r\n"), ("utf-16-le", "\ufeff", "\r\n"), ("cp1252", "", "\r")],
)
@pytest.mark.parametrize(
    ("layout", "added"),
    [
        (f"combinations:\n  - {OLD}  # caf\u00e9 \u2013 ok@\n\n# next\narchs: [8.6]\n", f"\n  - {NEW}"),
        ("---\narchs: [8.6]\ncombinations:\n- cuda: 12.4\n  torch:\n    - 2.6.0@", f"\n- {NEW}"),
        (f"combinations: &all\n    -\n      {OLD}@\n    # - {NEW}\n", f"\n    - {NEW}"),
        (f"# \u201cmine\u201d\ncombinations: [{OLD}@]  # all\n", f", {NEW}"),
        (f"combinations: [\n  {OLD}@,\n]\n", f",\n  {NEW}"),
    ],
)
def test_rows_are_added_and_every_other_byte_stays(tmp_path, layout, added, encoding, mark, newline):
    def saved(insertion):
        return (mark + layout.replace("@", insertion).replace("\n", newline)).encode(encoding)

    add_rows(matrix_in(tmp_path, saved("")), [NEW])
    assert (tmp_path / "matrix.yaml").read_bytes() == saved(added)


def test_a_single_combination_becomes_a_list_or_else_the_rows_are_given_to_add_by_hand(tmp_path):
    add_rows(matrix_in(tmp_path, f"combinations: {OLD}\n"), [NEW])
    assert (tmp_path / "matrix.yaml").read_text() == f"combinations: [{OLD}, {NEW}]\n"
    with pytest.raises(BadInput, match="by hand") as raised:
        add_rows(matrix_in(tmp_path, text := "combinations:\n  cuda: 12.4\n  torch: 2.6.0\n"), [NEW])
    assert NEW in raised.value.fix and (tmp_path / "matrix.yaml").read_text() == text
