import pytest
import torch
from shrink import shrink

GPU = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))


@pytest.mark.parametrize("device", ["cpu", GPU])
@pytest.mark.parametrize("shape", [(0, 3), (37, 501)])
def test_it_equals_torchs_softshrink(device, shape):
    x = torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(device).t()
    torch.testing.assert_close(shrink(x, 0.5), torch.nn.functional.softshrink(x, 0.5))


def test_its_errors_reach_python():
    with pytest.raises(RuntimeError, match="takes a float32 tensor"):
        shrink(torch.ones(3, dtype=torch.int64), 0.5)
