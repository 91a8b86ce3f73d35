import subprocess
import sys
import threading
import time

import pytest

from torchmatrix.inside.compiler.cached.steps import on_spare_slots
from torchmatrix.inside.compiler.outcome import Outcome
from torchmatrix.inside.compiler.slots import Slots


def test_no_more_slots_are_given_than_there_are_jobs(tmp_path):
    slots = Slots(str(tmp_path), 2)
    with slots.one(), slots.one():
        assert slots.try_take() is None
    with slots.all():
        assert slots.spare() is None
    with slots.spare() as slot:
        assert slot


def test_compilers_killed_together_halve_the_jobs_once(tmp_path):
    slots = Slots(str(tmp_path), 8)
    counts = []
    for seen in (8, 8, 4, 2, 1):
        slots.halve(seen)
        counts.append(slots.count)
    assert counts == [4, 4, 2, 1, 1]


def test_a_killed_compiler_gives_its_slot_back(tmp_path):
    script = f"from {Slots.__module__} import Slots; held = Slots({str(tmp_path)!r}, 1).try_take(); print(); input()"
    with subprocess.Popen([sys.executable, "-uc", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert Slots(str(tmp_path), 1).try_take() is None
        holder.kill()
    with Slots(str(tmp_path), 1).try_take() as slot:
        assert slot


@pytest.mark.parametrize("jobs", [1, 3])
def test_archs_use_the_idle_slots_and_no_more(jobs, tmp_path):
    slots, together, running, peaks = Slots(str(tmp_path), jobs), threading.Barrier(jobs), [], []

    def work(item):
        running.append(item)
        together.wait(timeout=60)
        time.sleep(0.01)
        peaks.append(len(running))
        running.remove(item)
        return -item

    with slots.one():
        assert on_spare_slots(work, range(6), slots) == [0, -1, -2, -3, -4, -5]
    assert max(peaks) == jobs
    with slots.all():
        pass


@pytest.mark.parametrize(
    ("code", "messages", "lacked"),
    [
        (-9, b"", True),
        (1, b"g++: fatal error: Killed signal terminated program cc1plus", True),
        (9, b"nvcc error   : 'cicc' died due to signal 9 (Kill signal)", True),
        (1, b"error: 'x' was not declared", False),
        (0, b"warning: out of memory is not handled", False),
    ],
)
def test_a_lack_of_memory_is_told_from_other_failures(code, messages, lacked):
    assert Outcome(code, messages).lacked_memory == lacked
