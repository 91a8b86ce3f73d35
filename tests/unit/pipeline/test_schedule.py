import threading
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from torchmatrix.pipeline.building.schedule import lanes_of, run_lanes, split_budget

COMBINATIONS = [SimpleNamespace(id=name, label=name[0]) for name in ("a311", "b311", "a312")]


@given(st.integers(1, 256), st.integers(0, 50))
def test_the_builds_together_stay_within_the_budget_and_use_most_of_it(jobs, lanes):
    at_once, each = split_budget(jobs, lanes)
    assert 1 <= at_once <= max(lanes, 1) and jobs - at_once < at_once * each <= jobs


def test_pythons_of_one_torch_run_in_turn_while_other_torches_run_beside_them():
    both_started, order = threading.Barrier(2), []

    def work(combination):
        if combination.id.endswith("311"):
            both_started.wait(timeout=60)
        order.append(combination.id)
        return combination.id.upper()

    assert run_lanes(lanes_of(COMBINATIONS), 2, work) == {"a311": "A311", "b311": "B311", "a312": "A312"}
    assert order.index("a311") < order.index("a312")
