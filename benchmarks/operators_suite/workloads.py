"""Random cases of every operator, with sizes, types, layouts and data as they are met in use."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from random import Random

import torch
import torch.nn.functional as F
from torch import Tensor

import torchmatrix_ops as ops

from . import peers
from .cases import Function

TYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
IMAGES = [(7, 7), (14, 14), (28, 28), (32, 32), (37, 53), (64, 128), (128, 128), (224, 224), (375, 1242), (448, 1024)]
CLASSES = [2, 3, 10, 19, 21, 100, 150, 1000, 21843, 32000, 50257, 128256, 262144]


@dataclass(frozen=True)
class Workload:
    title: str
    inputs: list[Tensor]  # gradients are taken for those that require one; if none does, it is inference
    ours: Function
    plain: Function
    for_plain: Callable[[list[Tensor]], list[Tensor]] = list  # the inputs as it takes them, made outside the timing


def log_uniform(random: Random, low: float, high: float) -> int:
    return round(math.exp(random.uniform(math.log(low), math.log(max(low, high)))))


def batch_for(random: Random, elements_each: int, most: int, largest: int = 2**27) -> int:
    """Half are near the most that fits, where the GPU sets the time, and the rest anywhere below."""
    limit = max(min(most, largest // elements_each), 1)
    return log_uniform(random, max(limit / 4, 1) if random.random() < 0.5 else 1, limit)


def normal(shape: Sequence[int], dtype: str, layout: str = "contiguous") -> Tensor:
    tensor = torch.randn(*shape, device="cuda", dtype=TYPES[dtype])
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1) if layout == "channels last" else tensor


def named(*parts: object) -> str:
    words = ["x".join(map(str, part)) if isinstance(part, tuple) else str(part) for part in parts]
    return ", ".join(word for word in words if word not in ("", "contiguous"))


def pick_type(random: Random) -> str:
    return random.choice(["fp32", "fp32", "fp16", "bf16"])


def pick_layout(random: Random) -> str:
    return random.choice(["contiguous"] * 3 + ["channels last"])


def pick_gradients(random: Random, **tensors: Tensor) -> str:
    """Mostly all of them; sometimes one, or none."""
    names = list(tensors)
    wanted = random.choice([names] * 6 + [[random.choice(names)], [names[-1]], []])
    for name in wanted:
        tensors[name].requires_grad_()
    return "" if wanted == names else f"gradient of {wanted[0]} only" if wanted else "inference"


def adder_conv2d(random: Random) -> Workload:
    channels, filters = random.choice([1, 3, 16, 24, 32, 64, 100, 256]), random.choice([6, 16, 32, 50, 64, 256])
    size, stride = random.choice([1, 3, 3, 3, 5, 7]), random.choice([1, 1, 1, 2])
    side = random.choice([side for side in (4, 7, 8, 14, 28, 32, 56, 112) if side * size * channels < 2**15])
    shape = batch_for(random, channels * filters * (size * side // stride) ** 2, 256, 2**28), channels, side, side
    dtype, layout = pick_type(random), pick_layout(random)
    x, weight = normal(shape, dtype, layout), normal((filters, channels, size, size), dtype)
    title = named(dtype, shape, layout, f"{filters} filters of {size} at stride {stride}")
    return Workload(
        named(title, pick_gradients(random, input=x, weight=weight)),
        [x, weight],
        partial(ops.adder_conv2d, stride=stride, padding=size // 2),
        lambda x, weight: peers.UnfoldedAdder.apply(x, weight, stride, size // 2),
    )


def thetas(kind: str, batch: int) -> Tensor:
    noise = torch.randn(batch, 2, 3, device="cuda")
    if kind == "rotated":
        cos, sin = (3 * noise[:, 0, 0]).cos(), (3 * noise[:, 0, 0]).sin()
        return torch.stack([cos, -sin, 0 * cos, sin, cos, 0 * cos], 1).view(batch, 2, 3)
    if kind == "singular":
        return noise[:, :1].repeat(1, 2, 1) / 2
    scale = float(kind.removeprefix("zoom ")) if kind.startswith("zoom") else 1.0
    return scale * (torch.eye(2, 3, device="cuda") + 0.1 * noise)


def affine_grid(random: Random) -> Workload:
    size, dtype = random.choice(IMAGES), pick_type(random)
    shape = batch_for(random, math.prod(size), 1024, 2**24), 1, *size
    theta = thetas("near the identity", shape[0]).to(TYPES[dtype])
    options = {"size": shape, "align_corners": random.random() < 0.5}
    title = named(dtype, shape, pick_gradients(random, theta=theta))
    return Workload(title, [theta], partial(ops.affine_grid, **options), partial(F.affine_grid, **options))


def sampled_shapes(random: Random, *more_sizes: tuple[int, int]) -> tuple[tuple[int, ...], tuple[int, int]]:
    """An image, and the size of its samples: the same, smaller, doubled or a glimpse."""
    height, width = random.choice(IMAGES)
    channels = random.choice([c for c in (1, 2, 3, 3, 4, 19, 32, 64, 128, 256) if c * height * width <= 2**24])
    smaller = [(max(height // by, 1), max(width // by, 1)) for by in (2, 4)]
    sizes = [*[(height, width)] * 4, *smaller, (2 * height, 2 * width), (7, 7), (32, 32), *more_sizes]
    size = random.choice(sizes)
    return (
        batch_for(random, channels * max(height * width, math.prod(size)), 512, 2**26),
        channels,
        height,
        width,
    ), size


def affine_sample_of(shape: tuple[int, ...], size: tuple[int, int], kind: str, dtype: str, layout: str) -> Workload:
    def plain(x: Tensor, theta: Tensor) -> Tensor:
        return F.grid_sample(x, F.affine_grid(theta, [*shape[:2], *size], align_corners=False), align_corners=False)

    inputs = [normal(shape, dtype, layout), thetas(kind, shape[0]).to(TYPES[dtype])]
    return Workload(
        named(dtype, shape, layout, "to " + named(size), kind), inputs, ops.AffineSample(size).forward, plain
    )


def grid_sample_of(shape: tuple[int, ...], size: tuple[int, int], kind: str, dtype: str, layout: str) -> Workload:
    batch = shape[0]
    if kind == "flow":  # smooth, and laid out as a network gives it
        flow = F.interpolate(0.05 * torch.randn(batch, 2, 6, 6, device="cuda"), size, mode="bilinear")
        grid = flow.movedim(1, -1).add_(ops.affine_grid(torch.eye(2, 3, device="cuda")[None], size))
    elif kind == "scattered":
        grid = torch.rand(batch, *size, 2, device="cuda") * 2 - 1
    elif kind == "clustered":
        grid = 0.02 * torch.randn(batch, *size, 2, device="cuda")
    else:
        grid = ops.affine_grid(thetas(kind, batch), size)
    return Workload(
        named(dtype, shape, layout, "to " + named(size), kind),
        [normal(shape, dtype, layout), grid.to(TYPES[dtype])],
        ops.grid_sample,
        partial(F.grid_sample, align_corners=False),
    )


def with_gradients(workload: Workload, random: Random | None, *names: str) -> Workload:
    """Without `random`, every input has one."""
    if random is None:
        return replace(workload, inputs=[x.requires_grad_() for x in workload.inputs])
    which = pick_gradients(random, **dict(zip(names, workload.inputs, strict=True)))
    return replace(workload, title=named(workload.title, which))


def affine_sample(random: Random) -> Workload:
    kinds = ["near the identity"] * 3 + ["rotated", "singular", "zoom 0", "zoom 0.02", "zoom 0.2", "zoom 0.5", "zoom 3"]
    workload = affine_sample_of(*sampled_shapes(random), random.choice(kinds), pick_type(random), pick_layout(random))
    return with_gradients(workload, random, "input", "theta")


def grid_sample(random: Random) -> Workload:
    shapes = sampled_shapes(random, (1, 1000), (12544, 1), (300, 4))  # points, as in PointRend and deformable attention
    kind = random.choice(["flow"] * 3 + ["rotated", "zoom 0.02", "zoom 0.5", "scattered", "scattered", "clustered"])
    return with_gradients(
        grid_sample_of(*shapes, kind, pick_type(random), pick_layout(random)), random, "input", "grid"
    )


def logits(random: Random) -> tuple[Tensor, str]:
    """Rows, a sequence or an image, with classes along axis 1."""
    classes, dtype = random.choice(CLASSES), pick_type(random)
    rest = random.choice([(), (), (random.choice([5, 77, 512]),), random.choice(IMAGES)])
    rest = rest if classes * math.prod(rest) <= 2**27 else ()
    shape = batch_for(random, classes * math.prod(rest), 2**22), classes, *rest
    layout = random.choice(["contiguous", "channels last"]) if rest else "contiguous"
    x = normal(shape, dtype, layout)
    return x, named(dtype, shape, layout, pick_gradients(random, input=x))


def labels_for(random: Random, x: Tensor) -> tuple[Tensor, str]:
    kind = random.choice(["uniform labels", "skewed labels", "one label", "85% ignored"])
    draws = torch.rand(len(x), *x.shape[2:], device="cuda")
    labels = (x.shape[1] * {"skewed labels": draws**8, "one label": 0 * draws}.get(kind, draws)).long()
    if kind == "85% ignored":
        labels.view(-1)[1:].masked_fill_(torch.rand(labels.numel() - 1, device="cuda") < 0.85, -100)
    return labels.clamp_(max=x.shape[1] - 1), kind


def cross_entropy(random: Random) -> Workload:
    x, title = logits(random)
    labels, kind = labels_for(random, x)
    options = {"label_smoothing": random.choice([0.0, 0.1]), "reduction": random.choice(["mean", "mean", "none"])}
    return Workload(
        named(title, kind, f"smoothing {options['label_smoothing']}", options["reduction"]),
        [x, labels],
        partial(ops.cross_entropy, **options),
        partial(F.cross_entropy, **options),
    )


def taylor_cross_entropy(random: Random) -> Workload:
    x, title = logits(random)
    (labels, kind), order = labels_for(random, x), random.choice([2, 2, 4, 6])
    return Workload(
        named(title, kind, f"order {order}"),
        [x, labels],
        partial(ops.taylor_cross_entropy, order=order),
        lambda x, labels: F.nll_loss(peers.taylor_softmax(x, 1, order, log=True).contiguous(), labels),
    )


def taylor_softmax(random: Random) -> Workload:
    if random.random() < 0.25:  # over all pixels of a few heat maps, or over a long batch
        length, count, dim = log_uniform(random, 2**14, 2**22), random.choice([1, 3, 17]), random.choice([0, 1])
        shape, dtype = (count, length) if dim else (length, count), pick_type(random)
        x = normal(shape, dtype).requires_grad_()
        title = named(dtype, shape, f"along axis {dim}")
    else:
        (x, title), dim = logits(random), 1
    options = {"dim": dim, "order": random.choice([2, 2, 4, 6]), "log": random.random() < 0.3}
    title = named(title, f"order {options['order']}", "log" * options["log"])
    return Workload(title, [x], partial(ops.taylor_softmax, **options), partial(peers.taylor_softmax, **options))


def hash_grid(random: Random) -> Workload:
    dims, levels, features = (
        random.choice([1, 2, 3, 3, 3, 4]),
        random.choice([4, 8, 16]),
        random.choice([1, 2, 2, 4, 8]),
    )
    bits, dtype = random.choice([12, 15, 19, 19, 22]), pick_type(random)
    layout = ops.HashGridLayout(dims, levels, log2_hashmap_size=bits, desired_resolution=random.choice([512, 4096]))
    count, kind = (
        batch_for(random, levels * features << dims, 2**20, 2**26),
        random.choice(["uniform", "rays", "clustered"]),
    )
    points = torch.rand(count, dims, device="cuda") * 2 - 1
    if kind == "rays":  # 64 samples on each
        at = torch.arange(count, device="cuda")
        points = torch.lerp(points[at // 64 * 64], points[at // 64], (at % 64 / 64)[:, None])
    table = normal((layout.offsets[-1], features), dtype)
    points = (points * (0.01 if kind == "clustered" else 1)).requires_grad_(random.random() < 0.25)
    title = named(dtype, (count, dims), kind, f"{levels} levels of 2^{bits} x {features}")
    return Workload(
        named(title, "gradient of points too" * points.requires_grad),
        [points, table.requires_grad_()],
        partial(ops.hash_grid, layout=layout),
        peers.HashGrid(layout),
    )


def fused_mlp_of(batch: int, sizes: tuple[int, int, int, int], activation: str, dtype: str, autocast: bool) -> Workload:
    inputs, width, hidden, outputs = sizes
    module = ops.FusedMLP(inputs, outputs, width, hidden, activation)
    weights = module.weights.detach().to("cuda", torch.float32 if autocast else TYPES[dtype])
    options = {"output_dim": outputs, "hidden_dim": width, "num_layers": hidden, "activation": activation}
    cast = torch.autocast("cuda", TYPES[dtype]) if autocast else lambda function: function
    peer = peers.Mlp(**options)

    def with_matrices(tensors: list[Tensor]) -> list[Tensor]:
        x, flat = tensors
        return [x, *(part.clone().requires_grad_(flat.requires_grad) for part in peer.matrices(inputs, flat.detach()))]

    return Workload(
        named(dtype + " autocast" * autocast, f"{batch} x {inputs}-{width}x{hidden}-{outputs}", activation),
        [normal((batch, inputs), dtype), weights],
        cast(partial(ops.fused_mlp, **options)),
        cast(peer.layers),
        with_matrices,
    )


def fused_mlp(random: Random) -> Workload:
    inputs, outputs = random.choice([2, 3, 16, 27, 32, 32, 63, 96, 283, 784]), random.choice([1, 3, 4, 10, 16, 64, 257])
    width, hidden = random.choice([16, 32, 50, 64, 64, 100, 128, 256]), random.choice([1, 2, 2, 3, 4, 8])
    activation = random.choice(["relu"] * 5 + ["sigmoid", "softplus", "squareplus", "none"])
    dtype = random.choice(["fp32", "fp16", "fp16", "bf16"])
    batch = batch_for(random, inputs + width * hidden + outputs, 2**20, 2**29)
    workload = fused_mlp_of(
        batch, (inputs, width, hidden, outputs), activation, dtype, dtype != "fp32" and random.random() < 0.5
    )
    return with_gradients(workload, random, "input", "weights")


GENERATORS: dict[str, Callable[[Random], Workload]] = {
    generator.__name__: generator
    for generator in (
        adder_conv2d,
        affine_grid,
        grid_sample,
        affine_sample,
        cross_entropy,
        taylor_cross_entropy,
        taylor_softmax,
        hash_grid,
        fused_mlp,
    )
}

# Well-known uses that every sweep includes: NeRF's network, a feature warp, optical flow and a strong zoom.
ALWAYS: dict[str, list[Callable[[], Workload]]] = {
    "fused_mlp": [partial(fused_mlp_of, 2**18, (63, 256, 8, 4), "relu", "bf16", False)],
    "grid_sample": [
        partial(grid_sample_of, shape, shape[2:], "flow", "fp32", "contiguous")
        for shape in ((8, 128, 64, 128), (8, 3, 448, 1024))
    ],
    "affine_sample": [partial(affine_sample_of, (64, 3, 224, 224), (224, 224), "zoom 0.02", "fp32", "contiguous")],
}
