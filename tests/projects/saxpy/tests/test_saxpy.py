import pytest
import torch
from saxpy import saxpy_


def test_an_error_thrown_by_torch_is_caught():
    with pytest.raises(ValueError, match="expected a positive length, got 0"):
        saxpy_(2.0, torch.ones(0), torch.ones(0))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_the_kernel_adds():
    assert saxpy_(2.0, torch.ones(3).cuda(), torch.ones(3).cuda()).tolist() == [3, 3, 3]
