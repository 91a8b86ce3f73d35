"""Compares an operator, and its gradients, with a definition evaluated in float64."""

import torch

TORCH = tuple(int(part) for part in torch.__version__.split(".")[:2])

# Of the largest expected value. For 16-bit types that is one rounding of the result (2^-11, 2^-8) and little more.
TOLERANCE = {torch.float32: 1e-5, torch.float16: 6e-4, torch.bfloat16: 4.5e-3}


def random(*shape, device="cpu", dtype=torch.float32, scale=1.0):
    """Drawn on the CPU, so that every device is tested on the same numbers."""
    return (torch.randn(shape) * scale).to(device, dtype)


def assert_close(actual, expected, tolerance=None, what="result"):
    assert actual.shape == expected.shape, what
    if tolerance is None:
        tolerance = TOLERANCE[actual.dtype]
    underflow = 2.0**-25 if actual.dtype == torch.float16 else 1e-30
    actual, expected = actual.detach().cpu().double(), expected.detach().cpu().double()
    if actual.numel():
        error, size = (actual - expected).abs().max().item(), expected.abs().max().item()
        assert error <= tolerance * size + underflow, f"{what} is off by {error:.3g} in {size:.3g}"


def run(function, inputs, grad=None):
    """The output, then the gradient of every floating input."""
    leaves = [tensor.detach().requires_grad_(tensor.is_floating_point()) for tensor in inputs]
    output = function(*leaves)
    grad = grad_for(output) if grad is None else grad
    wanted = [leaf for leaf in leaves if leaf.requires_grad]
    return [output, *torch.autograd.grad(output, wanted, grad.to(output.device, output.dtype))]


def grad_for(output):
    """The same on every call, and exact in every floating type."""
    return torch.randn(output.shape, generator=torch.Generator().manual_seed(1)).mul(32).round().clamp(-128, 128) / 32


def assert_all_close(actual, expected, slack=0.0):
    assert len(actual) == len(expected)
    for index, (ours, theirs) in enumerate(zip(actual, expected)):
        assert_close(ours, theirs, TOLERANCE[ours.dtype] + slack, f"gradient {index - 1}" if index else "output")


def assert_matches(function, definition, *inputs, slack=0.0):
    """`slack` is for error that the problem itself amplifies; say why wherever it is used."""
    exact = [tensor.cpu().double() if tensor.is_floating_point() else tensor.cpu() for tensor in inputs]
    actual = run(function, inputs)
    assert_all_close(actual, run(definition, exact), slack)
    return actual
