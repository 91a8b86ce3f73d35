import pytest

from torchmatrix.inside.shared.sanitizer import complaint

CLEAN = "========= ERROR SUMMARY: 0 errors\n"


@pytest.mark.parametrize(
    ("output", "said"),
    [
        (CLEAN + "========= ERROR SUMMARY: 5 errors\n", "found 5 errors"),
        ("========= Target application terminated before first instrumented API call\n", "did not finish"),
        ("========= Error: process didn't terminate successfully\n" + CLEAN, "did not finish"),
    ],
)
def test_only_a_finished_check_without_findings_is_clean(output, said):
    assert complaint(CLEAN) is None
    assert said in complaint(output)
