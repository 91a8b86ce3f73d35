"""Run by tests/integration/test_old_clones.py, in the environment that holds this project."""

import gc
import weakref

import pytest
import torch
from ops.marks import Double, Largest
from ops.scale._ext import scale
from ops.scale.function import Scale


def test_one_instance_called_twice_keeps_each_calls_input():
    a, b = (torch.randn(3, 4, requires_grad=True) for _ in range(2))
    square = Scale(3.0)
    total = (square(a) + square(b.t()).t()).sum()
    total.backward()
    torch.testing.assert_close(total, 3 * (a * a + b * b).sum())
    torch.testing.assert_close((a.grad, b.grad), (6 * a, 6 * b))
    assert square.x.shape == (4, 3)


def test_saved_tensors_and_marks_work():
    x, weight = torch.tensor([1.0, 5.0], requires_grad=True), torch.tensor([2.0, 3.0])
    doubled = x.clone()
    assert Double(inplace=True)(doubled) is doubled
    value, index = Largest()(doubled, weight)
    value.backward()
    assert (value, index, index.requires_grad, x.grad.tolist()) == (30, 1, False, [0, 6])
    value, _ = Largest()(doubled, weight)
    weight.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        value.backward()


def test_an_output_is_freed_without_the_collector():
    gc.disable()
    output = weakref.ref(Largest()(torch.ones(2, requires_grad=True), torch.ones(2))[0])
    assert output() is None


def test_what_c_writes_reaches_a_strided_tensor_and_nothing_beside_it():
    matrix, table = torch.arange(6.0).double().view(3, 2), torch.ones(3, 2).double()
    scale.add_row_sums(matrix, table[:, 1])
    assert table.tolist() == [[1, 2], [1, 6], [1, 10]]


def test_c_can_return_a_tensor_and_an_object_that_no_script_makes_is_compiled():
    assert scale.shape_of(torch.ones(2, 1, 5)).tolist() == [2, 1, 5] and scale.answer() == 42


def test_another_dtype_or_device_is_refused():
    with pytest.raises(TypeError, match=r"argument 1 of scale_forward must be a torch\.FloatTensor.*DoubleTensor"):
        scale.scale_forward(torch.ones(2, 2).double(), torch.ones(2, 2), 1)
    with pytest.raises(TypeError, match=r"must be a torch\.cuda\.FloatTensor"):
        scale.scale_forward_cuda(torch.ones(2, 2), torch.ones(2, 2), 1)


def test_an_error_in_c_or_in_torch_stops_the_function_and_is_raised():
    with pytest.raises(RuntimeError, match=r"expected 2 dimensions, not 1 at .*scale\.c:5"):
        scale.scale_forward(torch.ones(2), torch.ones(2), 1)
    with pytest.raises(RuntimeError, match="invalid for input of size 3"):
        scale.add_row_sums(torch.ones(3, 2).double(), torch.ones(4).double())
    assert scale.scale_forward(torch.ones(2, 2), torch.ones(0), 1) == 1


def test_the_rest_of_the_program_is_as_it_was():
    class Other(torch.autograd.Function):
        def forward(self, x):
            return x

    with pytest.raises(RuntimeError, match="Legacy autograd function"):
        Other()(torch.ones(1))
    with pytest.raises(ImportError):
        __import__("torch._six")
