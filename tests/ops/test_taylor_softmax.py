import math

import pytest
import torch
from comparison import assert_close, assert_matches, random, run

import torchmatrix_ops as ops


def definition(x, dim, order, log):
    series = sum(x**k / math.factorial(k) for k in range(order + 1))
    y = series / series.sum(dim, keepdim=True)
    return y.log() if log else y


@pytest.mark.parametrize(
    ("shape", "dim"),
    [((7,), 0), ((70, 19), -1), ((5, 4096), 1), ((3, 20011), -1), ((2, 19, 9, 7), 1), ((700, 3), 0), ((2, 5, 3), -2)],
    ids=str,
)
@pytest.mark.parametrize(("order", "log"), [(2, False), (2, True), (6, False), (4, True)])
def test_matches_the_definition(device, dtype, shape, dim, order, log):
    output, _ = assert_matches(
        ops.TaylorSoftmax(dim, order, log),
        lambda x: definition(x, dim, order, log),
        random(*shape, device=device, dtype=dtype),
    )
    assert output.dtype == dtype


@pytest.mark.parametrize(("shape", "dim"), [((3, 150001), 1), ((9001, 11), 0), ((2, 5000, 3), 1)], ids=str)
@pytest.mark.parametrize("log", [False, True])
def test_a_few_long_lines_match_the_definition(device, dtype, shape, dim, log):
    x = random(*shape, device=device, dtype=dtype)
    assert_matches(ops.TaylorSoftmax(dim, log=log), lambda x: definition(x, dim, 2, log), x)


@pytest.mark.gpu
def test_a_channels_last_image_stays_so():
    x = random(2, 5, 3, 4, device="cuda").contiguous(memory_format=torch.channels_last)
    assert [tensor.stride() for tensor in run(ops.TaylorSoftmax(1), [x])] == [x.stride()] * 2


def test_known_values(device):
    x = torch.tensor([0.0, 2.0, -1.0], device=device)  # f is 1, 5 and 1/2
    assert_close(ops.taylor_softmax(x), torch.tensor([1, 5, 0.5]) / 6.5)
    assert ops.taylor_softmax(x[1]).item() == pytest.approx(1)


def test_half_inputs_whose_squares_overflow_half(device):
    x = random(4, 300, device=device, dtype=torch.float16, scale=1000)
    assert_close(ops.taylor_softmax(x), definition(x.double(), -1, 2, False))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"order": 3}, "must be even.*use 2 or 4"), ({"order": 0}, "from 2 to 64"), ({"dim": 2}, "from -2 to 1, not 2")],
)
def test_explains_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        ops.taylor_softmax(torch.zeros(2, 3), **options)
