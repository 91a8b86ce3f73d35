import functools
import math

import pytest
import torch
import torch.nn.functional as F
from comparison import TORCH, assert_close, assert_matches, random, run

import torchmatrix_ops as ops

# Rows shorter than a vector, within a warp, across warps and beyond one sweep; columns whole and split among threads.
SHAPES = [(5, 2), (70, 19), (9, 130), (6, 1024), (5, 4099), (3, 20011), (2, 19, 13, 11), (3, 300, 5), (2, 3, 4, 5, 6)]


def labels_for(logits, ignore_index=-100):
    target = torch.randint(logits.shape[1], (logits.shape[0], *logits.shape[2:]))
    target.view(-1)[1::4] = ignore_index
    return target.to(logits.device)


def definition(log_p, target, smoothing=0.0, ignore_index=-100, reduction="mean", convention="torch"):
    classes = log_p.shape[1]
    counts = target != ignore_index
    hot = F.one_hot(target * counts, classes).movedim(-1, 1).double()
    on_label = 1 - smoothing + (smoothing / classes if convention == "torch" else 0)
    loss = -((hot * on_label + (1 - hot) * smoothing / classes) * log_p).sum(1) * counts
    return {"none": loss, "sum": loss.sum(), "mean": loss.sum() / counts.sum()}[reduction]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
def test_matches_the_definition(device, dtype, shape, reduction):
    logits = random(*shape, device=device, dtype=dtype, scale=3)
    loss, _ = assert_matches(
        lambda z, t: ops.cross_entropy(z, t, label_smoothing=0.1, reduction=reduction),
        lambda z, t: definition(z.log_softmax(1), t, 0.1, reduction=reduction),
        logits,
        labels_for(logits),
    )
    assert loss.dtype == dtype


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("smoothing", [0.0, 0.3, 1.0])
def test_equals_torch(device, shape, smoothing):
    if smoothing and TORCH < (1, 10):
        pytest.skip("this torch has no label smoothing")
    options = {"label_smoothing": smoothing} if smoothing else {}
    logits = random(*shape, device=device)
    assert_matches(ops.CrossEntropyLoss(**options), torch.nn.CrossEntropyLoss(**options), logits, labels_for(logits))


def test_pytorch_loss_convention_leaves_the_label_out_of_the_smoothing(device):
    logits = random(40, 19, device=device)
    assert_matches(
        ops.CrossEntropyLoss(label_smoothing=0.1, convention="pytorch-loss"),
        lambda z, t: definition(z.log_softmax(1), t, 0.1, convention="pytorch-loss"),
        logits,
        labels_for(logits),
    )


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("order", [2, 4])
def test_taylor_form_matches_the_definition(device, dtype, shape, order):
    def log_p(z):
        series = sum(z**k / math.factorial(k) for k in range(order + 1))
        return (series / series.sum(1, keepdim=True)).log()

    logits = random(*shape, device=device, dtype=dtype)
    assert_matches(
        ops.TaylorCrossEntropyLoss(order=order, ignore_index=-1, reduction="none"),
        lambda z, t: definition(log_p(z), t, ignore_index=-1, reduction="none"),
        logits,
        labels_for(logits, -1),
    )


@pytest.mark.parametrize("ignore_index", [0, 255, 2**32 + 1])
def test_any_value_can_be_ignored(device, ignore_index):
    logits = random(50, 3, device=device)
    assert_matches(
        functools.partial(ops.cross_entropy, ignore_index=ignore_index),
        lambda z, t: definition(z.log_softmax(1), t, ignore_index=ignore_index),
        logits,
        labels_for(logits, ignore_index),
    )


def test_takes_one_unbatched_row(device):
    logits, target = random(7, device=device), torch.tensor(3, device=device)
    assert_matches(ops.cross_entropy, lambda z, t: -z.log_softmax(0)[t], logits, target)


def test_one_class_has_no_loss(device):
    logits = random(4, 1, device=device)
    loss, grad = run(ops.CrossEntropyLoss(label_smoothing=0.25), [logits, labels_for(logits)])
    assert loss.item() == 0
    assert not grad.any()


@pytest.mark.parametrize("shape", [(0, 5), (3, 5), (3, 5, 2), (3, 5, 0)], ids=str)
def test_with_nothing_counted_the_mean_is_nan_and_the_rest_zero(device, shape):
    logits = torch.full(shape, math.nan, device=device)
    target = torch.full((shape[0], *shape[2:]), -100, dtype=torch.int64, device=device)
    mean, grad = run(ops.CrossEntropyLoss(label_smoothing=0.1), [logits, target])
    assert mean.isnan()
    assert not grad.any()
    assert ops.cross_entropy(logits, target, reduction="sum").item() == 0


def test_classes_masked_with_minus_infinity_cost_nothing_unless_smoothed(device):
    logits, target = random(4, 700, device=device), torch.full((4,), 699, dtype=torch.int64, device=device)
    logits[:, :600] = -math.inf
    assert_matches(ops.cross_entropy, F.cross_entropy, logits, target)
    assert ops.cross_entropy(logits, target, label_smoothing=0.1).item() == math.inf


@pytest.mark.parametrize("offset", [-1e9, 1e5])
def test_large_logits_keep_their_precision(device, offset):
    logits = random(8, 50, device=device) + offset
    assert_matches(ops.cross_entropy, F.cross_entropy, logits, labels_for(logits))


@pytest.mark.parametrize("poison", [math.nan, math.inf])
def test_overflowed_logits_show_in_the_gradient(device, poison):
    logits = random(2, 50, device=device)
    logits[0, 7] = poison
    loss, grad = run(ops.CrossEntropyLoss(reduction="none"), [logits, torch.tensor([1, 1], device=device)])
    assert loss.isfinite().tolist() == grad.isfinite().all(1).tolist() == [False, True]


@pytest.mark.parametrize("label", [-1, 5, 2**32, -(2**40)])
def test_a_bad_label_raises_on_the_cpu(label):
    with pytest.raises(IndexError, match="out of bounds"):
        ops.cross_entropy(random(2, 5), torch.tensor([0, label]))


@pytest.mark.gpu
@pytest.mark.parametrize("label", [-1, 5, 2**32, -(2**40)])
@pytest.mark.parametrize("function", [ops.cross_entropy, ops.taylor_cross_entropy])
def test_a_bad_label_gives_nan_on_a_gpu(function, label):
    inputs = random(2, 5, device="cuda"), torch.tensor([0, label], device="cuda")
    loss, grad = run(functools.partial(function, reduction="none"), inputs)
    assert loss.isnan().tolist() == grad.isnan().all(1).tolist() == [False, True]


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(40000, 300), (4, 19, 300, 301)], ids=str)
def test_a_large_half_batch_neither_overflows_nor_varies(shape):
    logits = torch.randn(shape, device="cuda").half()
    target = labels_for(logits)
    first, second = ops.cross_entropy(logits, target), ops.cross_entropy(logits, target)
    assert_close(first, F.cross_entropy(logits.double(), target))
    assert torch.equal(first, second)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"input": torch.zeros(4, 3, dtype=torch.int64)}, TypeError, "input must be float32.*not torch.int64"),
        ({"input": torch.zeros(4, 0)}, ValueError, "C > 0"),
        ({"target": torch.zeros(4, 3)}, TypeError, "class indices as int64"),
        ({"target": torch.zeros(5, dtype=torch.int64)}, ValueError, r"shape \[4\], not \[5\]"),
        ({"target": [0, 1, 2, 0]}, TypeError, "must be a tensor, not list"),
        ({"reduction": "avg"}, ValueError, "'none', 'mean', 'sum', not 'avg'"),
        ({"label_smoothing": 1.5}, ValueError, "from 0 to 1"),
        ({"convention": "keras"}, ValueError, "'torch', 'pytorch-loss'"),
    ],
)
def test_explains_bad_arguments(change, error, message):
    arguments = {"input": torch.zeros(4, 3), "target": torch.zeros(4, dtype=torch.int64), **change}
    with pytest.raises(error, match=message):
        ops.cross_entropy(**arguments)
