import sys
from pathlib import Path

import pytest
import torch

# These tests also run from a copy of this folder alone, so they cannot rely on any pytest configuration.
sys.path.insert(0, str(Path(__file__).parent))
pytest.register_assert_rewrite("comparison")
torch.backends.cuda.matmul.allow_tf32 = False  # it was on by default before torch 1.12


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a CUDA GPU")
    config.addinivalue_line("markers", "huge: needs a GPU with 30 GiB, for more than 2^31 elements")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no CUDA GPU")
    if item.get_closest_marker("huge") and torch.cuda.get_device_properties(0).total_memory < 30 * 2**30:
        pytest.skip("the GPU has less than 30 GiB")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(params=["float32", "float16", "bfloat16"])
def dtype(request):
    return getattr(torch, request.param)
