"""Results of the benchmark's three projects on a GPU, against plain PyTorch. Install their wheels first."""

import itertools

import pytest
import torch
import torch.nn.functional as F
import torch_scatter
import torchsort
from spatial_correlation_sampler import spatial_correlation_sample


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def assert_same(function, reference, *inputs):
    """Values, and the gradients of a random projection."""
    inputs = [each.requires_grad_() for each in inputs]
    got, wanted = function(*inputs), reference(*inputs)
    assert got.is_cuda
    torch.testing.assert_close(got, wanted)
    weights = torch.randn_like(wanted)
    torch.testing.assert_close(*(torch.autograd.grad(result, inputs, weights) for result in (got, wanted)))


def normal(*shape):
    return torch.randn(shape, dtype=torch.float64, device="cuda")


@pytest.mark.parametrize("regularization", ["l2", "kl"])
@pytest.mark.parametrize("function", [torchsort.soft_rank, torchsort.soft_sort])
def test_soft_sorting_equals_the_cpus(function, regularization):
    assert_same(
        lambda x: function(x, regularization), lambda x: function(x.cpu(), regularization).cuda(), normal(9, 33)
    )


def test_a_barely_soft_rank_is_the_rank():
    x = normal(9, 33)
    torch.testing.assert_close(torchsort.soft_rank(x, "l2", 1e-7), x.argsort().argsort().double() + 1)


@pytest.mark.parametrize("patch", [1, 3, 5])
def test_correlation_is_a_sum_of_shifted_products(patch):
    def shifted(a, b):
        b, (height, width) = F.pad(b, [patch // 2] * 4), a.shape[2:]
        shifts = itertools.product(range(patch), repeat=2)
        sums = [(a * b[..., y : y + height, x : x + width]).sum(1) for y, x in shifts]
        return torch.stack(sums, 1).unflatten(1, (patch, patch))

    inputs = normal(2, 7, 11, 13), normal(2, 7, 11, 13)
    assert_same(lambda a, b: spatial_correlation_sample(a, b, patch_size=patch), shifted, *inputs)


@pytest.mark.parametrize("shape", [(500,), (500, 40)])
@pytest.mark.parametrize("reduce", ["sum", "mean", "min", "max"])
@pytest.mark.parametrize("kind", ["scatter", "coo", "csr"])
def test_scattering_equals_torchs(kind, reduce, shape):
    index = (torch.arange(500, device="cuda") % 23).sort().values
    starts = F.pad(index.bincount().cumsum(0), [1, 0])
    function = {
        "scatter": lambda x: torch_scatter.scatter(x, index, 0, reduce=reduce),
        "coo": lambda x: torch_scatter.segment_coo(x, index, reduce=reduce),
        "csr": lambda x: torch_scatter.segment_csr(x, starts, reduce=reduce),
    }[kind]

    def torchs(x):
        spread = index.view(-1, *[1] * (x.dim() - 1)).expand_as(x)
        name = {"min": "amin", "max": "amax"}.get(reduce, reduce)
        return x.new_zeros(23, *shape[1:]).scatter_reduce(0, spread, x, name, include_self=False)

    assert_same(function, torchs, normal(*shape))
