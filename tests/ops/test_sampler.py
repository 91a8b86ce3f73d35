import math

import pytest
import torch
import torch.nn.functional as F
from comparison import assert_all_close, assert_close, assert_matches, random, run

import torchmatrix_ops as ops

# A float32 coordinate of 70 pixels is off by up to 1e-5 pixels, and neighbours in a noise image differ by its range.
COORDINATES = 3e-5

# Image, then output: a lone pixel, a row, odd sizes, several tiles, and each way of grouping channels.
SIZES = [
    ((1, 1, 1, 1), (2, 2)),
    ((2, 3, 1, 9), (4, 5)),
    ((3, 3, 13, 17), (11, 19)),
    ((2, 7, 37, 70), (41, 35)),
    ((2, 37, 9, 8), (6, 21)),
    # Then lists of points, a glimpse of many channels, and so few samples that most pixels have no gradient.
    ((2, 5, 9, 11), (2, 300)),
    ((1, 4, 11, 9), (300, 2)),
    ((3, 270, 5, 7), (2, 3)),
    ((2, 11, 40, 48), (7, 7)),
    ((2, 3, 41, 47), (9, 5)),
    ((3, 21, 23, 21), (9, 11)),
]


def thetas(count, device, dtype=torch.float32):
    return (torch.eye(2, 3) + random(count, 2, 3, scale=0.3)).to(device, dtype)


def torch_affine_sample(x, theta, size, align_corners=False):
    grid = F.affine_grid(theta, [*x.shape[:2], *size], align_corners=align_corners)
    return F.grid_sample(x, grid, align_corners=align_corners)


@pytest.mark.parametrize("size", [(2, 2), (11, 19), (49, 98)], ids=str)
@pytest.mark.parametrize("align_corners", [False, True])
def test_affine_grid_equals_torch(device, dtype, size, align_corners):
    assert_matches(
        ops.AffineGrid(size, align_corners),
        lambda theta: F.affine_grid(theta, [3, 1, *size], align_corners=align_corners),
        thetas(3, device, dtype),
    )


@pytest.mark.parametrize("align_corners", [False, True])
def test_a_grid_of_one_pixel_samples_the_centre(device, align_corners):
    theta = thetas(3, device)
    assert_close(ops.affine_grid(theta, [3, 5, 1, 1], align_corners)[:, 0, 0], theta[..., 2])


@pytest.mark.parametrize(("shape", "size"), [*SIZES, ((2, 9, 5, 4), (1, 500)), ((2, 300, 5, 4), (1, 1))], ids=str)
@pytest.mark.parametrize("align_corners", [False, True])
def test_grid_sample_equals_torch(device, dtype, shape, size, align_corners):
    # Odd multiples of 1/128 are exact in every type, and never fall on a pixel, where the gradient jumps.
    grid = (2 * torch.randint(-80, 80, (shape[0], *size, 2)) + 1) / 128
    assert_matches(
        ops.GridSample(align_corners=align_corners),
        lambda x, grid: F.grid_sample(x, grid, align_corners=align_corners),
        random(*shape, device=device, dtype=dtype),
        grid.to(device, dtype),
    )


@pytest.mark.parametrize("pixels_per_sample", [0, 1 / 32, 1 / 8, 0.5, 1, 1.25, -1])
@pytest.mark.parametrize("shape", [(2, 6, 16, 64), (1, 5, 64, 64), (2, 1, 128, 64)], ids=str)
def test_grid_sample_where_neighbouring_samples_share_pixels(device, dtype, pixels_per_sample, shape):
    x = (torch.arange(70) - 30) * pixels_per_sample / 32 + 2**-11
    grid = torch.stack(torch.broadcast_tensors(x, torch.arange(5)[:, None] / 4 - 1 + 2**-11), -1)
    assert_matches(
        ops.grid_sample,
        lambda x, grid: F.grid_sample(x, grid, align_corners=False),
        random(*shape, device=device, dtype=dtype),
        grid.to(device).expand(shape[0], 5, 70, 2),
    )


@pytest.mark.gpu
@pytest.mark.parametrize("spread", [80, 3, 0])
@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ((2, 3, 130, 131), (9, 7)),  # each band goes through all samples
        ((2, 35, 128, 256), (81, 67)),  # they are sorted
        ((1, 20, 333, 335), (3, 3001)),
        ((1, 1, 640, 4099), (70, 70)),  # bands of one row, and more keys than the sort has threads
        ((7, 301, 5, 7), (4, 5)),  # several channels to a block
        ((2, 3, 9, 7), (70, 71)),  # too many samples for bands
    ],
    ids=str,
)
def test_grid_sample_with_few_samples_spread_or_crowded(dtype, shape, size, spread):
    grid = (2 * torch.randint(-spread, spread + 1, (shape[0], *size, 2)) + 1) / 128
    assert_matches(
        ops.grid_sample,
        lambda x, grid: F.grid_sample(x, grid, align_corners=False),
        random(*shape, device="cuda", dtype=dtype),
        grid.cuda(),
    )


def test_one_image_may_be_expanded_to_a_batch(device):
    image, theta = random(1, 3, 9, 8, device=device), thetas(4, device)
    for function in ops.AffineSample((5, 6)), lambda x, theta: ops.grid_sample(x, ops.affine_grid(theta, (5, 6))):
        assert_all_close(*(run(function, [x, theta]) for x in (image.expand(4, 3, 9, 8), image.repeat(4, 1, 1, 1))))


@pytest.mark.parametrize(("shape", "size"), SIZES, ids=str)
@pytest.mark.parametrize("align_corners", [False, True])
def test_affine_sample_equals_torch(device, dtype, shape, size, align_corners):
    assert_matches(
        ops.AffineSample(size, align_corners),
        lambda x, theta: torch_affine_sample(x, theta, size, align_corners),
        random(*shape, device=device, dtype=dtype),
        thetas(shape[0], device),
        slack=COORDINATES,
    )


# Every coordinate that these give from 16 pixels to 32 is exact in float32, so the jumps fall as they do in float64.
@pytest.mark.parametrize(
    "theta",
    [
        [[2, 0, 1 / 16], [0, 2, 1 / 16]],  # on pixels
        [[0, -1, 0], [1, 0, 0]],
        [[-1, 0, 0], [0, 1, 0.25]],
        [[1 / 32, 0, 0.5], [0, 1 / 32, 0]],
        [[9, 0, 0], [0, 9, 0]],
        [[0, 0, 0], [0, 0, 0]],
        [[1, 1, 0], [0.5, 0.5, 0]],
        [[0, 1, 0], [0, -1, 0]],
        [[1, 0, 0], [0, 0, 1 / 16]],
        [[1, 1, 0], [1, 1 + 2**-10, 0]],
        [[1, 0, 50], [0, 1, 0]],
    ],
    ids=str,
)
def test_affine_sample_under_extreme_and_singular_maps(device, theta):
    assert_matches(
        ops.AffineSample((32, 32)),
        # Not torch's grid, whose base coordinates are rounded.
        lambda x, theta: F.grid_sample(x, ops.affine_grid(theta, (32, 32)), align_corners=False),
        random(1, 2, 16, 16, device=device),
        torch.tensor([theta], dtype=torch.float32, device=device),
    )


@pytest.mark.gpu
@pytest.mark.parametrize(("shape", "side"), [((3, 64, 64), 64), ((19, 32, 16), 128), ((4, 4, 4), 256)], ids=str)
def test_affine_sample_with_a_different_zoom_in_each_image(dtype, shape, side):
    """Each zoom shares a pixel among another number of threads. Coordinates are exact, as above."""
    shear = torch.tensor([[1, 0.25, 0], [-0.5, 1, 0]])
    theta = torch.stack([shear / 2**power for power in range(8)] + [0 * shear]) + torch.tensor([0, 0, 0.375])
    assert_matches(
        ops.AffineSample((side, side)),
        lambda x, theta: F.grid_sample(x, ops.affine_grid(theta, (side, side)), align_corners=False),
        random(len(theta), *shape, device="cuda", dtype=dtype),
        theta.cuda(),
    )


@pytest.mark.gpu
@pytest.mark.parametrize("channels", [1, 4, 19])
def test_a_glimpse_of_a_large_image_with_a_different_zoom_in_each(dtype, channels):
    """From samples far apart, through some that share pixels, to all on one pixel or one line."""
    shear = torch.tensor([[1, 0.25, 0], [-0.5, 1, 0]])
    maps = [shear * scale / 64 for scale in (160, 64, 16, 12, 10, 8, 6, 4, 1, 0)] + [shear[:1].repeat(2, 1)]
    assert_matches(
        ops.AffineSample((8, 8)),
        lambda x, theta: F.grid_sample(x, ops.affine_grid(theta, (8, 8)), align_corners=False),
        random(len(maps), channels, 64, 64, device="cuda", dtype=dtype),
        (torch.stack(maps) + torch.tensor([0, 0, 0.375])).cuda(),
    )


@pytest.mark.gpu
@pytest.mark.parametrize("size", [(50, 47), (9, 8)], ids=str)
def test_affine_sample_finds_every_output_under_many_maps(size):
    """With ones for the image and the gradient, an image's gradient and its output are sums of the same weights."""
    scales = torch.logspace(-2, 1, 600)[:, None, None]
    theta = torch.cat([thetas(600, "cpu"), thetas(600, "cpu") * scales, random(600, 2, 3) * scales]).cuda()
    x = torch.ones(len(theta), 1, 45, 52, device="cuda")
    output, grad, _ = run(ops.AffineSample(size), [x, theta], torch.ones(len(theta), 1, *size))
    assert_close(grad.double().sum((1, 2, 3)), output.double().sum((1, 2, 3)), 1e-6)


@pytest.mark.gpu
@pytest.mark.parametrize("align_corners", [False, True])
def test_the_identity_copies_the_image_exactly(align_corners):
    x = random(1, 2, 49, 103, device="cuda")
    assert torch.equal(ops.affine_sample(x, torch.eye(2, 3, device="cuda")[None], x.shape, align_corners), x)


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf, 1e30, -3e9])
def test_a_wild_coordinate_samples_zero(device, bad):
    x, grid, theta = random(1, 2, 5, 6, device=device), torch.zeros(1, 1, 2, 2, device=device), thetas(1, device)
    grid[0, 0, 0, 0] = grid[0, 0, 1, 1] = theta[0, 0, 2] = bad
    for results in run(ops.grid_sample, [x, grid]), run(ops.AffineSample((4, 4)), [x, theta]):
        assert [tensor.abs().sum().item() for tensor in results] == [0, 0, 0]


def test_stn_pytorch_convention(device):
    rows, columns = 7, 10

    def grid(theta):
        y, x = (2 * torch.arange(size).double() / size - 1 for size in (rows, columns))
        base = torch.stack(torch.broadcast_tensors(y[:, None], x, torch.ones(1).double()), -1)
        return torch.einsum("nrm,ijm->nijr", theta, base)

    def sample(x, theta):
        return F.grid_sample(x, grid(theta).flip(3), align_corners=True)

    generator = ops.AffineGrid((rows, columns), convention="stn.pytorch")
    inputs = random(2, 3, 9, 8, device=device), thetas(2, device)
    assert_matches(generator, grid, inputs[1])
    fused = assert_matches(ops.AffineSample((rows, columns), convention="stn.pytorch"), sample, *inputs)
    assert_all_close(run(lambda x, t: ops.grid_sample(x, generator(t), convention="stn.pytorch"), inputs), fused)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, theta: ops.affine_sample(x, theta[:1], (4, 4)), r"theta must have shape \[2, 2, 3\]"),
        (lambda x, theta: ops.affine_sample(x, theta, (2, 1, 4, 4)), r"size must be \[H, W\] or \[2, 3, H, W\]"),
        (lambda x, theta: ops.affine_sample(x[..., :0], theta, (4, 4)), "at least one pixel"),
        (lambda x, theta: ops.affine_grid(theta, (2, 1, 4, 4, 4)), r"or \[2, C, H, W\]"),
        (lambda x, theta: ops.affine_grid(theta, (4, -4)), "the width in size must be an integer from 0"),
        (lambda x, theta: ops.grid_sample(x, x), r"grid must have shape \[2, P, Q, 2\]"),
    ],
)
def test_explains_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call(torch.zeros(2, 3, 4, 4), torch.zeros(2, 2, 3))
