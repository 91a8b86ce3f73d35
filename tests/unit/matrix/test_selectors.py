import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchmatrix.errors import BadInput
from torchmatrix.matrix.selectors import matching, shard

IDS = ["cu121-torch2.1.0-py311", "cu128-torch2.10.0-py311", "cu128-torch2.10.0-py312", "cu130-torch2.10.0-py312"]


@pytest.mark.parametrize(
    ("selector", "indexes"),
    [(IDS[1], [1]), ("cu128", [1, 2]), ("CU128-torch2.10.0", [1, 2]), ("*-py312", [2, 3]), ("*-torch2.1.?", [0])],
)
def test_an_id_a_prefix_and_a_glob(selector, indexes):
    assert matching(selector, IDS) == {IDS[index] for index in indexes}


@pytest.mark.parametrize(
    ("selector", "guess"), [("cu12", r"\*cu12\*"), ("py312", r"\*py312\*"), ("cu130-torch2.1", IDS[3])]
)
def test_a_prefix_must_end_at_a_dash(selector, guess):
    with pytest.raises(BadInput, match=guess):
        matching(selector, IDS)


@given(st.integers(0, 60), st.integers(1, 70))
def test_shards_are_even_and_cover_everything_once(size, count):
    ids = list(map(str, range(size)))
    parts = [shard(ids, f"{index}/{count}") for index in range(1, count + 1)]
    assert [name for part in parts for name in part] == ids
    assert max(map(len, parts)) - min(map(len, parts)) <= 1


@pytest.mark.parametrize("text", ["0/2", "3/2", "1", "1/0", "a/b"])
def test_a_bad_shard_is_refused(text):
    with pytest.raises(BadInput, match="like 2/4"):
        shard(IDS, text)
