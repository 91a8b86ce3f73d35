import itertools
import math

import pytest
import torch
from comparison import assert_close, assert_matches, random, run

import torchmatrix_ops as ops

PRIMES = [1, 2654435761, 805459861, 3674653429, 2097192037]


def definition(points, table, levels, base, rows, gridtype="hash", align_corners=False, smooth=False, bound=1):
    """For a growth of 2 from level to level, one corner at a time."""
    dims, offset, columns = points.shape[1], 0, []
    for level in range(levels):
        vertices = base * 2**level + (not align_corners)
        size = math.ceil(min(rows, vertices**dims) / 8) * 8

        def index(vertex, vertices=vertices, size=size):
            if gridtype == "tiled" or vertices**dims <= size:
                return sum(v * vertices**d for d, v in enumerate(vertex) if vertices**d <= size) % size
            key = 0
            for v, prime in zip(vertex, PRIMES):
                key = v * prime % 2**32 ^ key
            return key % size

        place = (points + bound) / (2 * bound) * (base * 2**level - 1) + (0 if align_corners else 0.5)
        share = place - place.detach().floor()
        share = share * share * (3 - 2 * share) if smooth else share
        total = 0
        for corner in itertools.product([0, 1], repeat=dims):
            weight = torch.stack([share[:, d] if up else 1 - share[:, d] for d, up in enumerate(corner)]).prod(0)
            found = offset + index((place.floor().long() + torch.tensor(corner)).unbind(1))
            total = total + weight[:, None] * table[found]
        columns.append(total)
        offset += size
    return torch.cat(columns, 1)


def points_for(count, dims, device, bound=1):
    """Multiples of 2^-10, whose place in every level is exact in float32; and both ends of the range."""
    points = torch.randint(-1024, 1025, (count, dims)) / 1024
    points[0], points[1] = -1, 1
    return (points * bound).to(device)


@pytest.mark.parametrize(("dims", "features"), [(1, 2), (2, 1), (2, 8), (3, 1), (3, 2), (3, 3), (3, 4), (4, 2), (5, 1)])
def test_matches_the_definition(device, dtype, dims, features):
    layout = ops.HashGridLayout(dims, 6, base_resolution=2, log2_hashmap_size=9)
    output, _, grad_table = assert_matches(
        lambda points, table: ops.hash_grid(points, table, layout),
        lambda points, table: definition(points, table, 6, 2, 2**9),
        points_for(1000, dims, device),
        random(layout.offsets[-1], features, device=device, dtype=dtype),
    )
    assert output.dtype == grad_table.dtype == dtype


@pytest.mark.parametrize("gridtype", ["hash", "tiled"])
@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("interpolation", ["linear", "smoothstep"])
def test_options(device, gridtype, align_corners, interpolation):
    options = {"gridtype": gridtype, "align_corners": align_corners}
    layout = ops.HashGridLayout(3, 5, base_resolution=3, log2_hashmap_size=10, **options)
    assert_matches(
        lambda points, table: ops.hash_grid(points, table, layout, bound=4, interpolation=interpolation),
        lambda points, table: definition(
            points, table, 5, 3, 2**10, smooth=interpolation != "linear", bound=4, **options
        ),
        points_for(300, 3, device, bound=4),
        random(layout.offsets[-1], 2, device=device),
    )


def test_has_torch_ngps_levels():
    layout = ops.HashGridLayout(desired_resolution=2048)
    sizes = [end - start for start, end in zip(layout.offsets, layout.offsets[1:])]
    assert sizes == [4920, 13824, 32768, 85184, 216000] + [524288] * 11
    resolutions = [math.ceil(level.scale) + 1 for level in layout._levels]
    assert resolutions == [16, 23, 31, 43, 59, 81, 112, 154, 213, 295, 407, 562, 777, 1073, 1483, 2048]


def test_keeps_the_levels_that_torch_ngp_takes_for_dense_by_overflow():
    dense = {index: level.multipliers for index, level in enumerate(ops.HashGridLayout()._levels) if not level.hashed}
    assert sorted(dense) == [0, 1, 2, 12, 13]
    assert (dense[12], dense[13]) == ((1, 65537, 131073), (1, 131073, 262145))


def test_hashes_as_torch_ngp_does(device):
    layout = ops.HashGridLayout(3, 1, base_resolution=2049, align_corners=True)  # vertex v lies at v / 2048
    points = torch.tensor([[1, 2, 3], [100, 200, 300], [2047, 2047, 2047]], device=device) / 1024 - 1
    row_numbers = torch.arange(2.0**19, device=device)[:, None]
    assert ops.hash_grid(points, row_numbers, layout).flatten().tolist() == [128476, 110768, 285147]


@pytest.mark.parametrize("bad", [1.001, -7.0, 1e30, math.inf, math.nan])
def test_a_point_outside_gives_zeros(device, bad):
    layout = ops.HashGridLayout(3, 4, log2_hashmap_size=8)
    inputs = torch.tensor([[0.1, bad, 0.2]], device=device), random(layout.offsets[-1], 2, device=device)
    assert [tensor.abs().sum().item() for tensor in run(lambda p, t: ops.hash_grid(p, t, layout), inputs)] == [0, 0, 0]


def test_a_half_table_sums_its_gradient_in_float32(device):
    grid = ops.HashGrid(1, 1, 1, base_resolution=2, align_corners=True).to(device).half()
    grid(torch.full((5000, 1), -1.0, device=device)).backward(torch.ones(5000, 1, device=device).half())
    assert grid.embeddings.grad[0].item() == 5000  # a sum in half stops at 2048


@pytest.mark.gpu
def test_the_full_size_grid_agrees_with_the_cpu(dtype):
    layout = ops.HashGridLayout(desired_resolution=2048)
    inputs = torch.rand(20000, 3) * 2 - 1, random(layout.offsets[-1], 2, dtype=dtype)
    results = [run(lambda p, t: ops.hash_grid(p, t, layout), [inputs[0].cuda(), inputs[1].cuda()])]
    results.append(run(lambda p, t: ops.hash_grid(p, t, layout), [inputs[0], inputs[1].float()]))
    for actual, expected in zip(*results):
        assert_close(actual, expected)


def test_loads_a_torch_ngp_checkpoint(device):
    checkpoint = {"embeddings": random(160, 2), "offsets": torch.tensor([0, 32, 96, 160], dtype=torch.int32)}
    grid = ops.HashGrid(2, 3, base_resolution=4, log2_hashmap_size=6).to(device)
    grid.load_state_dict(checkpoint)
    points = points_for(12, 2, device)
    expected = definition(points.cpu().double(), checkpoint["embeddings"].double(), 3, 4, 64)
    assert_close(grid(points.view(3, 4, 2)), expected.view(3, 4, grid.output_dim))
    with pytest.raises(RuntimeError, match=r"offsets is \[0, 32, 96, 160\] in the checkpoint, but \[0, 16, 80, 144\]"):
        ops.HashGrid(2, 3, base_resolution=4, log2_hashmap_size=6, align_corners=True).load_state_dict(checkpoint)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.HashGrid(input_dim=6), "input_dim must be an integer from 1 to 5"),
        (lambda: ops.HashGrid(num_levels=1, desired_resolution=64), "two levels or more"),
        (lambda: ops.HashGrid(num_levels=40), r"above 2\^30"),
        (lambda: ops.HashGrid(gridtype="dense"), "'hash', 'tiled'"),
        (lambda: ops.HashGrid(3, 1)(torch.zeros(4, 2)), r"input must have shape \[4, 3\]"),
        (lambda: ops.HashGrid(3, 1)(torch.zeros(4, 3), bound=0), "bound must be positive"),
        (
            lambda: ops.hash_grid(torch.zeros(3), torch.zeros(9, 2), ops.HashGridLayout(3, 1)),
            r"\[4920, F\], not \[9, 2\]",
        ),
    ],
)
def test_explains_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()
