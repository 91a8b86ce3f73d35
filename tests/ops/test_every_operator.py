import shutil

import pytest
import torch
from catalogue import CALLS, call_of
from comparison import TOLERANCE, TORCH, assert_all_close, assert_close, grad_for, run

import torchmatrix_ops as ops

needs_compiler = pytest.mark.skipif(TORCH < (2, 4), reason="custom operators compile from torch 2.4")


@pytest.fixture(params=list(CALLS))
def name(request):
    return request.param


def strided(tensor):
    return torch.stack([tensor, tensor], -1)[..., 0]


def channels_last(tensor):
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1) if tensor.dim() > 1 else tensor


def misaligned(tensor):
    return torch.cat([tensor.new_zeros(1), tensor.flatten()])[1:].view(tensor.shape)


@pytest.mark.parametrize("layout", [strided, channels_last, misaligned])
def test_memory_layout_makes_no_difference(name, device, dtype, layout):
    function, inputs = call_of(name, device, dtype)
    expected = run(function, inputs)
    grad = layout(grad_for(expected[0]).to(device, dtype))
    # Sums may be taken in another order, which can tip a rounding: both sides have their own.
    assert_all_close(run(function, [layout(tensor) for tensor in inputs], grad), expected, slack=TOLERANCE[dtype])


def test_an_empty_batch_gives_empty_results_and_zero_gradients(name, device):
    function, inputs = call_of(name, device, batch=0)
    output, *grads = run(function, inputs)
    assert output.shape[1:] == function(*call_of(name, device)[1]).shape[1:]
    assert [grad.shape for grad in grads] == [tensor.shape for tensor in inputs if tensor.is_floating_point()]
    assert not any(tensor.detach().any() for tensor in (output, *grads))


def test_each_gradient_can_be_had_alone(name, device):
    function, inputs = call_of(name, device)
    for index, expected in enumerate(run(function, inputs)[1:]):
        leaves = [tensor.detach().requires_grad_(position == index) for position, tensor in enumerate(inputs)]
        output = function(*leaves)
        output.backward(grad_for(output).to(device))
        assert_close(leaves[index].grad, expected)


def test_inputs_are_left_alone_and_the_output_may_be_changed_in_place(name, device):
    function, inputs = call_of(name, device)
    copies = [tensor.clone() for tensor in inputs]
    in_place = run(lambda *tensors: function(*tensors).mul_(2), inputs)
    assert all(torch.equal(tensor, copy) for tensor, copy in zip(inputs, copies))
    assert_all_close(in_place, run(lambda *tensors: function(*tensors) * 2, inputs))


@pytest.mark.gpu
@pytest.mark.parametrize("reduced", ["float16", "bfloat16"])
def test_autocast(name, reduced):
    reduced = getattr(torch, reduced)
    if reduced == torch.bfloat16 and (TORCH < (1, 10) or torch.cuda.get_device_capability() < (8, 0)):
        pytest.skip("no autocast to bfloat16 here")
    function, inputs = call_of(name, "cuda")
    lowers = name in ("fused_mlp", "wide_mlp", "hash_grid")
    if not lowers:  # as if from a layer under autocast
        inputs[0] = inputs[0].to(reduced)
    if TORCH < (1, 10):
        under_autocast = torch.cuda.amp.autocast()(function)
    else:
        under_autocast = torch.autocast("cuda", dtype=reduced)(function)
    output, *grads = run(under_autocast, inputs)
    assert output.dtype == (reduced if lowers else torch.float32)
    assert [grad.dtype for grad in grads] == [tensor.dtype for tensor in inputs if tensor.is_floating_point()]
    first = inputs[0].to(reduced if name.endswith("mlp") else torch.float32)
    expected = run(function, [first, *inputs[1:]])
    assert_all_close([output, *grads], expected)


@pytest.mark.gpu
def test_runs_on_the_current_stream(name):
    function, inputs = call_of(name, "cuda")
    expected = run(function, inputs)
    grad = grad_for(expected[0]).cuda()
    late = [torch.zeros_like(tensor) for tensor in (*inputs, grad)]
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)  # a kernel on any other stream would see the zeros
        for to, tensor in zip(late, (*inputs, grad)):
            to.copy_(tensor)
        actual = run(function, late[:-1], late[-1])
    torch.cuda.synchronize()
    assert_all_close(actual, expected)


@pytest.mark.gpu
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_runs_on_the_tensors_own_gpu(name):
    function, inputs = call_of(name, "cuda:1")
    actual = run(function, inputs)
    assert {tensor.device.index for tensor in actual} == {1}
    assert torch.cuda.current_device() == 0
    assert_all_close(actual, run(function, [tensor.to("cuda:0") for tensor in inputs]))


@pytest.mark.gpu
@pytest.mark.skipif(not hasattr(torch.cuda, "graph") or (torch.version.cuda or "") < "11", reason="no CUDA graphs")
def test_replays_from_a_cuda_graph(name):
    function, inputs = call_of(name, "cuda", torch.float16)
    grad = grad_for(run(function, inputs)[0]).cuda()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = run(function, inputs, grad)
    for _ in range(2):
        for tensor, fresh in zip(inputs, call_of(name, "cuda", torch.float16)[1]):
            tensor.copy_(fresh)
        graph.replay()
        assert_all_close(captured, run(function, inputs), slack=TOLERANCE[torch.float16])


@pytest.mark.gpu
@needs_compiler
@pytest.mark.parametrize("dynamic", [False, True])
def test_compiles_as_one_graph(name, dynamic):
    torch.compiler.reset()
    compiled = torch.compile(CALLS[name][0], fullgraph=True, dynamic=dynamic, backend="aot_eager")
    for batch in (10, 11):
        function, inputs = call_of(name, "cuda", batch=batch)
        assert_all_close(run(compiled, inputs), run(function, inputs))


@pytest.mark.gpu
@needs_compiler
def test_modules_compile_with_inductor():
    if torch.cuda.get_device_capability() < (7, 0) or not shutil.which("gcc"):
        pytest.skip("Triton needs sm_70 and a C compiler")
    grid, mlp = ops.HashGrid(3, 4, log2_hashmap_size=8).cuda(), ops.FusedMLP(8, 9).cuda()
    torch.nn.init.normal_(grid.embeddings)
    criterion = ops.CrossEntropyLoss(label_smoothing=0.1)

    def loss(points, labels):
        return criterion(mlp(grid(points / 2)) * 2, labels)

    inputs = call_of("hash_grid", "cuda")[1][0], torch.arange(6, device="cuda")
    assert_all_close(run(torch.compile(loss, fullgraph=True), inputs), run(loss, inputs))


@pytest.mark.gpu
@pytest.mark.skipif(TORCH < (2, 7), reason="compiled autograd was a prototype before torch 2.7")
def test_the_backward_compiles_by_itself(name):
    torch.compiler.reset()
    function, inputs = call_of(name, "cuda")
    expected = run(function, inputs)
    with torch._dynamo.compiled_autograd._enable(torch.compile(backend="aot_eager", fullgraph=True)):
        assert_all_close(run(function, inputs), expected)


@pytest.mark.gpu
def test_the_backward_is_one_node_with_no_python(name):
    function, inputs = call_of(name, "cuda")
    node = function(inputs[0].requires_grad_(), *inputs[1:]).grad_fn
    assert not isinstance(node, torch.autograd.function.BackwardCFunction)
    assert node.next_functions[0][0].variable is inputs[0]


@pytest.mark.gpu
def test_changing_a_saved_input_before_the_backward_raises(name):
    function, inputs = call_of(name, "cuda")
    first = inputs[0].requires_grad_().clone()
    output = function(first, *inputs[1:])
    first.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        output.sum().backward()


def test_takes_the_expanded_gradient_of_a_sum(name, device):
    function, inputs = call_of(name, device)
    expanded = torch.ones((), device=device).expand(function(*inputs).shape)
    assert_all_close(run(function, inputs, expanded), run(function, inputs, expanded.contiguous()))


def library_calls(function, inputs):
    from torch.utils._python_dispatch import TorchDispatchMode

    calls = []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            if operator.namespace == "torchmatrix_ops":
                calls.append((operator, args))
            return operator(*args, **(kwargs or {}))

    with Recorder():
        run(function, inputs)
    return calls


@pytest.mark.gpu
@needs_compiler
@pytest.mark.parametrize(("layout", "dtype"), [(torch.clone, torch.float32), (channels_last, torch.float16)])
def test_passes_opcheck(name, layout, dtype):
    function, inputs = call_of(name, "cuda", dtype)
    forward, backward = library_calls(function, [layout(tensor) for tensor in inputs])
    for (operator, arguments), differentiate in (forward, True), (backward, False):
        leaves = [
            value.detach().requires_grad_(differentiate and value.is_floating_point())
            if torch.is_tensor(value)
            else value
            for value in arguments
        ]
        assert set(torch.library.opcheck(operator, tuple(leaves)).values()) == {"SUCCESS"}


@pytest.mark.gpu
@needs_compiler
def test_the_library_itself_rejects_tensors_that_do_not_fit(name):
    _, (operator, arguments) = library_calls(*call_of(name, "cuda"))
    for index, value in enumerate(arguments):
        if torch.is_tensor(value):
            for wrong in value.cpu(), value.new_zeros(1, 1, 1, 1, 1), value.int():
                with pytest.raises(RuntimeError, match="torchmatrix_ops::"):
                    operator(*arguments[:index], wrong, *arguments[index + 1 :])


@pytest.mark.gpu
def test_a_second_derivative_raises(name):
    function, inputs = call_of(name, "cuda")
    first = inputs[0].requires_grad_()
    (grad,) = torch.autograd.grad(function(*inputs).sum(), first, create_graph=True)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        (grad.sum() + first.sum()).backward()


@pytest.mark.gpu
def test_gradients_repeat_exactly_or_refuse_to_be_deterministic(name):
    function, inputs = call_of(name, "cuda", batch=3000)
    torch.use_deterministic_algorithms(True)
    try:
        if name in ("grid_sample", "hash_grid"):
            with pytest.raises(RuntimeError, match=f"torchmatrix_ops.{name}.*deterministic"):
                run(function, inputs)
        else:
            assert all(torch.equal(a, b) for a, b in zip(run(function, inputs), run(function, inputs)))
    finally:
        torch.use_deterministic_algorithms(False)


@pytest.mark.gpu
def test_a_wrong_type_or_device_is_explained(name):
    function, inputs = call_of(name, "cuda")
    with pytest.raises(TypeError, match=r"must be float32, float16 or bfloat16.*not torch\.float64"):
        function(inputs[0].double(), *inputs[1:])
    if len(inputs) > 1:
        with pytest.raises(ValueError, match="is on cpu but the input is on cuda:0"):
            function(*inputs[:-1], inputs[-1].cpu())


@pytest.mark.gpu
@pytest.mark.parametrize("name", [name for name in CALLS if name != "wide_mlp"])  # which keeps its activations
def test_peak_memory_is_the_results_and_little_more(name):
    function, inputs = call_of(name, "cuda", batch=200_000)
    grad = torch.ones_like(function(*inputs))
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    results = sum(tensor.numel() * 4 for tensor in run(function, inputs, grad))
    assert torch.cuda.max_memory_allocated() - before <= 1.25 * results + 8 * 2**20
