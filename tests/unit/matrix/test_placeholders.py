from types import SimpleNamespace

import pytest

from torchmatrix.compat.spelling import read_archs
from torchmatrix.matrix.placeholders import check_placeholders, fill_placeholders

COMBINATION = SimpleNamespace(cuda="12.4", torch="2.6.0", python="3.11", code=read_archs("7.5;9.0+PTX"))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("{archs}", "7.5;9.0+PTX"),
        ("{archs.dotted: }", "7.5 9.0"),
        ("{archs.numbers:,}", "75,90"),
        ("{archs.sm}", "sm_75;sm_90"),
        ("-DA={archs.cmake}", "-DA=75-real;90"),
        ("{archs.min}-{archs.max}", "75-90"),
        (
            "{archs.gencode}",
            "-gencode=arch=compute_75,code=sm_75 -gencode=arch=compute_90,code=sm_90 "
            "-gencode=arch=compute_90,code=compute_90",
        ),
        ("{cuda} {torch} {python}", "12.4 2.6.0 3.11"),
        ('${cuda} {"json": 1} {other}', '${cuda} {"json": 1} {other}'),
    ],
)
def test_each_placeholder_is_filled_and_other_braces_are_text(text, value):
    assert fill_placeholders(check_placeholders(text), COMBINATION) == value


def test_a_mistyped_spelling_is_refused_with_the_nearest():
    with pytest.raises(ValueError, match=r"like \{archs\.numbers\}"):
        check_placeholders("{archs.number}")
