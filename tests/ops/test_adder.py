import pytest
import torch
import torch.nn.functional as F
from comparison import assert_all_close, assert_close, grad_for, random, run

import torchmatrix_ops as ops


def definition(x, weight, bias, stride, padding):
    """The output and AdderNet's three gradients, from the unfolded input in float64."""
    x, weight, bias = (tensor.detach().cpu().double() for tensor in (x, weight, bias))
    size = weight.shape[2]
    window = {"kernel_size": size, "stride": stride, "padding": padding}
    d = F.unfold(x, **window)[:, None] - weight.flatten(1)[:, :, None]  # [N, K, taps, pixels]
    height = (x.shape[2] + 2 * padding - size) // stride + 1
    output = (bias[:, None] - d.abs().sum(2)).view(len(x), len(weight), height, -1)
    g = grad_for(output).double().flatten(2)[:, :, None]
    raw = (g * d).sum((0, 3)).view(weight.shape)
    grad_input = F.fold((g * (-d).clamp(-1, 1)).sum(1), x.shape[2:], **window)
    return [output, grad_input, raw / raw.norm() * raw.numel() ** 0.5 / 5, g.sum((0, 2, 3))]


@pytest.mark.parametrize(
    ("batch", "channels", "height", "width", "filters", "size", "stride", "padding"),
    [
        (1, 1, 1, 1, 1, 1, 1, 0),
        (2, 16, 8, 8, 16, 3, 1, 1),
        (3, 5, 13, 11, 19, 3, 2, 1),
        (2, 19, 7, 9, 9, 1, 1, 0),
        (2, 9, 8, 7, 33, 1, 2, 1),
        (2, 3, 17, 40, 4, 7, 3, 3),
        (70, 2, 2, 3, 3, 2, 1, 0),
        (1, 2, 3, 4, 3, 5, 6, 5),
        (12, 3, 37, 35, 5, 4, 1, 2),
        # 3 by 3 at stride 1 goes in strips: several to a tile, ragged ones, every padding, and odd channels.
        (11, 9, 7, 7, 17, 3, 1, 1),
        (2, 35, 19, 45, 5, 3, 1, 0),
        (3, 8, 4, 9, 34, 3, 1, 2),
        (2, 1, 9, 5, 1, 3, 1, 4),
        # So few pixels that blocks divide the channels, the filters' rows, or both.
        (1, 150, 3, 3, 140, 1, 1, 0),
        (1, 2, 12, 13, 3, 13, 2, 6),
        (1, 70, 7, 7, 53, 3, 1, 1),
    ],
)
def test_matches_the_definition(device, dtype, batch, channels, height, width, filters, size, stride, padding):
    shapes = (batch, channels, height, width), (filters, channels, size, size), (filters,)
    inputs = [random(*shape, device=device, dtype=dtype) for shape in shapes]
    actual = run(lambda x, w, b: ops.adder_conv2d(x, w, b, stride, padding), inputs)
    assert_all_close(actual, definition(*inputs, stride, padding))
    assert [tensor.dtype for tensor in actual] == [dtype] * 4


@pytest.mark.gpu
@pytest.mark.parametrize(("batch", "channels", "size"), [(200, 3, 2), (110, 5, 2), (110, 8, 3)])
def test_matches_the_definition_with_enough_pixels_to_fill_a_gpu(batch, channels, size):
    """One and two warps to a group of pixels, and then several tiles of strips to a block."""
    inputs = [random(*shape, device="cuda") for shape in [(batch, channels, 33, 32), (6, channels, size, size), (6,)]]
    assert_all_close(run(lambda x, w, b: ops.adder_conv2d(x, w, b, 1, 1), inputs), definition(*inputs, 1, 1))


def test_padding_counts_as_zeros(device):
    weight = random(1, 1, 3, 3, device=device)
    output = ops.adder_conv2d(weight[..., 1:2, 1:2], weight, padding=1)
    assert_close(output.sum(), weight[0, 0, 1, 1].abs() - weight.abs().sum())


@pytest.mark.parametrize(("scale", "size"), [(1e-6, 0.2), (1.0, 0.2), (65536.0, 0.2), (0.0, 0.0)])
def test_the_filter_gradient_has_a_fixed_size_whatever_the_loss(device, scale, size):
    layer = ops.AdderConv2d(3, 4, 3).to(device)
    (layer(random(2, 3, 6, 6, device=device)).sum() * scale).backward()
    assert layer.adder.grad.square().mean().sqrt().item() == pytest.approx(size, rel=1e-5)


def test_loads_an_addernet_checkpoint(device):
    checkpoint = {"adder": random(4, 3, 3, 3), "b": random(4)}
    layer = ops.AdderConv2d(3, 4, 3, stride=2, padding=1, bias=True).to(device)
    layer.load_state_dict(checkpoint)
    x = random(2, 3, 6, 6, device=device)
    assert_close(layer(x), definition(x, checkpoint["adder"], checkpoint["b"], 2, 1)[0])
    assert list(ops.AdderConv2d(3, 4, 3).state_dict()) == ["adder"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"input": torch.zeros(3, 5, 5)}, r"input must have shape \[N, C, H, W\], not \[3, 5, 5\]"),
        ({"weight": torch.zeros(4, 2, 3, 3)}, r"weight must have shape \[K, 3, R, R\]"),
        ({"weight": torch.zeros(4, 3, 3, 1)}, "square filters"),
        ({"weight": torch.zeros(4, 3, 7, 7)}, r"\[5, 5\] with padding 0 is too small for filters of 7"),
        ({"bias": torch.zeros(3)}, r"bias must have shape \[4\]"),
        ({"stride": (1, 2)}, r"stride must be an integer.*not \(1, 2\)"),
        ({"padding": -1}, "padding must be an integer from 0"),
    ],
)
def test_explains_bad_arguments(change, message):
    with pytest.raises(ValueError, match=message):
        ops.adder_conv2d(**{"input": torch.zeros(1, 3, 5, 5), "weight": torch.zeros(4, 3, 3, 3), **change})
