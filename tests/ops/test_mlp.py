import functools

import pytest
import torch
import torch.nn.functional as F
from comparison import TOLERANCE, assert_all_close, assert_close, assert_matches, random, run

import torchmatrix_ops as ops
from torchmatrix_ops import _mlp_paths

ACTIVATIONS = {
    "none": lambda a: a,
    "relu": torch.relu,
    "exponential": torch.exp,
    "sigmoid": lambda a: 1 / (1 + torch.exp(-a)),
    "squareplus": lambda a: (10 * a + (100 * a * a + 4).sqrt()) / 20,
    "softplus": lambda a: torch.log1p(torch.exp(10 * a)) / 10,
}

# Inputs, outputs, width, hidden layers: each usual width; ragged sizes; too large for any GPU's shared memory.
NETWORKS = [(32, 16, 64, 2), (16, 1, 16, 1), (3, 3, 32, 3), (40, 24, 128, 4), (21, 70, 50, 2), (16, 4, 256, 7)]


@pytest.fixture(params=["fused", "layered"])
def path(request, monkeypatch):
    """Each must be right for every network, whichever is the faster."""
    monkeypatch.setattr(_mlp_paths, "fuses_well", lambda *network: request.param == "fused")


def shapes_of(inputs, outputs, width, hidden):
    return [(width, inputs)] + [(width, width)] * (hidden - 1) + [(-(-outputs // 16) * 16, width)]


def definition(x, weights, outputs, width, hidden, activation="relu", rounding=torch.float64):
    x = x.to(rounding).double()  # which rounds the gradient too
    for layer, (rows, columns) in enumerate(shapes_of(x.shape[-1], outputs, width, hidden)):
        matrix, weights = weights[: rows * columns].view(rows, columns), weights[rows * columns :]
        x = ACTIVATIONS[activation if layer < hidden else "none"](x @ matrix.t()).to(rounding).double()
    return x[..., :outputs]


def normal_weights(*network):
    return torch.cat([random(rows * columns, scale=columns**-0.5) for rows, columns in shapes_of(*network)])


def assert_exact_on_integers(network, batch, device, dtype):
    """Sums of small integers are exact in any order, so no ReLU can flip and a single misplaced element shows."""
    x, grad = (torch.randint(-2, 3, (batch, size), device=device).double() for size in network[:2])
    signs = [
        random(rows * columns).sign() * (torch.rand(rows * columns) < 5 / columns)
        for rows, columns in shapes_of(*network)
    ]
    weights = torch.cat(signs).to(device)
    expected = run(lambda x, w: definition(x, w, *network[1:], rounding=dtype), [x, weights.double()], grad)
    actual = run(lambda x, w: ops.fused_mlp(x, w, *network[1:]), [x.to(dtype), weights], grad)
    assert all(0 < tensor.abs().max() < 2**22 for tensor in expected)
    assert [tensor.dtype for tensor in actual] == [dtype, dtype, torch.float32]
    assert [torch.equal(a.double(), b) for a, b in zip(actual, expected)] == [True] * 3


@pytest.mark.parametrize("network", NETWORKS, ids=str)
@pytest.mark.parametrize("batch", [3, 33, 600])
def test_is_exact_on_integers(path, device, dtype, network, batch):
    assert_exact_on_integers(network, batch, device, dtype)


@pytest.mark.gpu
@pytest.mark.parametrize("network", NETWORKS, ids=str)
def test_is_exact_when_blocks_take_many_turns(path, dtype, network):
    assert_exact_on_integers(network, 150001 if network[2] < 256 else 20001, "cuda", dtype)


@pytest.mark.gpu
@pytest.mark.parametrize("batch", [700, 8001])
def test_is_exact_with_many_inputs_and_outputs(path, dtype, batch):
    assert_exact_on_integers((283, 270, 250, 1), batch, "cuda", dtype)


@pytest.mark.gpu
@pytest.mark.parametrize("batch", [70, 9000])
def test_weights_of_the_inputs_type_get_the_same_gradient_rounded(path, dtype, batch):
    """The layered path reads such weights in place, and has cuBLAS write their gradient."""
    x, weights = random(batch, 21, device="cuda", dtype=dtype), normal_weights(21, 5, 48, 2).to("cuda", dtype)
    actual, expected = (run(lambda x, w: ops.fused_mlp(x, w, 5, 48, 2), [x, w]) for w in (weights, weights.float()))
    assert_all_close(actual, expected, slack=TOLERANCE[dtype])  # torch lets cuBLAS round partial sums
    assert not actual[2][-11 * 48 :].any()


@pytest.mark.gpu
def test_peak_memory_of_a_wide_network_holds_its_activations_only_for_training():
    mlp, x = ops.FusedMLP(64, 4, 256, 8).cuda(), random(50000, 64, device="cuda")
    layer_bytes, peaks = 50000 * 256 * 4, []
    mlp(x)  # cuBLAS takes its workspace
    for training in False, True:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        with torch.set_grad_enabled(training):
            mlp(x)
        peaks.append((torch.cuda.max_memory_allocated() - before) // layer_bytes)
    assert peaks == [2, 8]


@pytest.mark.gpu
def test_the_layered_backward_recomputes_what_the_forward_was_not_asked_to_keep():
    inputs = random(70, 21, device="cuda"), normal_weights(21, 5, 50, 2).cuda()
    kept, recomputed = (
        run(lambda x, w, keeps=keeps: torch.ops.torchmatrix_ops.layered_mlp(x, w, 5, 50, 2, 1, keeps)[0], inputs)
        for keeps in (True, False)
    )
    assert all(map(torch.equal, kept, recomputed))


@pytest.mark.parametrize("activation", [name for name in ACTIVATIONS if name != "relu"])
def test_smooth_activations_match_the_definition(path, device, dtype, activation):
    network = 24, 5, 32, 2
    options = {"outputs": 5, "width": 32, "hidden": 2, "activation": activation}
    assert_matches(
        lambda x, w: ops.fused_mlp(x, w, *options.values()),
        functools.partial(definition, **options),
        random(70, 24, device=device, dtype=dtype, scale=0.5),
        (normal_weights(*network) / 2).to(device, dtype),
        # Two hidden layers are each rounded before and after the activation, going up and coming down.
        slack=0 if dtype == torch.float32 else 3 * TOLERANCE[dtype],
    )


@pytest.mark.parametrize("network", NETWORKS[:5], ids=str)
def test_relu_matches_the_definition_in_float32(path, device, network):
    assert_matches(
        lambda x, w: ops.fused_mlp(x, w, *network[1:]),
        lambda x, w: definition(x, w, *network[1:]),
        random(2, 25, network[0], device=device),
        normal_weights(*network).to(device),
    )


def test_nan_reaches_the_output_of_its_own_row_only(path, device, dtype):
    x = random(20, 16, device=device, dtype=dtype)
    x[3, 5] = float("nan")
    assert ops.FusedMLP(16, 4).to(device)(x).isnan().any(1).nonzero().flatten().tolist() == [3]


def test_loads_a_torch_ngp_checkpoint(device):
    mlp, weights = ops.FusedMLP(32, 3, 64, 2).to(device), normal_weights(32, 3, 64, 2)
    assert len(weights) == 7168
    mlp.load_state_dict({"weights": weights})
    x = random(9, 32)
    assert_close(mlp(x.to(device)), definition(x.double(), weights.double(), 3, 64, 2))


def test_tiny_cuda_nn_convention_pads_the_input_with_ones(device):
    assert ops.FusedMLP(3, 2, 16, 1, convention="tiny-cuda-nn").weights.shape == (512,)
    assert_matches(
        lambda x, w: ops.fused_mlp(x, w, 2, 16, 1, convention="tiny-cuda-nn"),
        lambda x, w: definition(F.pad(x, [0, 13], value=1), w, 2, 16, 1),
        random(9, 3, device=device),
        normal_weights(16, 2, 16, 1).to(device),
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.FusedMLP(8, 8, 512), "hidden_dim must be an integer from 1 to 256"),
        (lambda: ops.FusedMLP(8, 8, activation="sine"), "activation must be one of 'none', 'relu'"),
        (lambda: ops.FusedMLP(8, 8)(torch.zeros(2, 9)), r"input must have shape \[2, 8\]"),
        (lambda: ops.fused_mlp(torch.zeros(2, 32), torch.zeros(10), 16), r"weights must have shape \[7168\]"),
    ],
)
def test_explains_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()
