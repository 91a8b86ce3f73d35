from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchmatrix.compat.arch import Arch, GpuCode
from torchmatrix.compat.running import serving_code
from torchmatrix.records.evidence import Gpu, Run, has_failed, levels

WHEEL = SimpleNamespace(sha256="a" * 64, sass=["sm_75", "sm_90"])


def run(second, status="passed", arch="sm_90", level="native", sha256=WHEEL.sha256, sanitized=False):
    return Run(
        time=f"2026-01-01T00:00:{second:02}+00:00",
        id="cu124-torch2.6.0-py311",
        wheel_sha256=sha256,
        tested_sha256=sha256,
        engine="local",
        status=status,
        counts=None,
        gpu=Gpu(name="card", arch="sm_90", driver=None) if arch else None,
        arch=arch,
        level=level,
        sanitized=sanitized,
    )


@pytest.mark.parametrize(
    ("runs", "level", "failed"),
    [
        ([run(1, "failed"), run(2)], "native", False),
        ([run(2, "failed"), run(1)], "compiled", True),
        ([run(1, "failed"), run(2, level=None)], "compiled", True),
        ([run(1, "failed"), run(2, arch=None, level=None)], "compiled", True),
        ([run(1, "failed", level=None), run(2)], "native", False),
        ([run(1), run(2, "skipped", level=None), run(3, level=None)], "native", False),
        ([run(1, "failed", sanitized=True), run(2)], "compiled", True),
        ([run(1, "failed", "sm_75", "ptx"), run(2)], "native", True),
        ([run(1, "failed", None, None), run(2)], "native", False),
        ([run(1, "failed", None, None), run(2, level=None)], "compiled", True),
        ([run(1), run(2, "failed", None, None)], "native", True),
        ([run(1, sha256="b" * 64), run(2, "failed", sha256="b" * 64)], "compiled", False),
    ],
)
def test_only_a_later_run_that_tested_as_much_replaces_an_earlier_one(runs, level, failed):
    assert (levels(WHEEL, runs)["sm_90"], has_failed(WHEEL, runs)) == (level, failed)


ARCHS = st.sampled_from([Arch.parse(name) for name in ["52", "61", "75", "80", "86", "89", "90", "90a", "100", "120"]])


@given(st.lists(ARCHS), st.lists(ARCHS), ARCHS.filter(lambda arch: not arch.suffix))
def test_a_gpu_takes_the_nearest_machine_code_and_ptx_only_for_lack_of_any(sass, ptx, gpu):
    code = GpuCode.of(sass, ptx)
    taken = serving_code(code, gpu)
    assert (taken is not None) == code.runs_on(gpu)
    if native := [arch for arch in sass if arch.sass_runs_on(gpu)]:
        assert taken == (max(native), "native")
    elif taken:
        assert taken == (max(arch for arch in ptx if arch.ptx_runs_on(gpu)), "ptx")
