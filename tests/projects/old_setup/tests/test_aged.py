from aged import mean
from aged.boxes import ONES


def test_integers_divide_as_they_did_and_floats_keep_their_precision():
    assert mean([1, 2], 0.1) == 1.1 and ONES.dtype == "float64"
