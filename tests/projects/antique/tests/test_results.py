import antique
import pytest
import torch

on_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def changed(function, values, dtype=torch.float32):
    tensor = torch.tensor(values, dtype=dtype, device="cuda")
    function(tensor)
    return tensor.tolist()


def test_aten():
    assert antique.filled(torch.tensor([2.0]), 3).tolist() == [3, 3, 3]
    assert torch.ops.antique.filled(torch.tensor([2], dtype=torch.half), 1).tolist() == [3]
    assert antique.array_size() == 7


@pytest.mark.parametrize(("count", "error", "text"), [(0, RuntimeError, "count is 0"), (101, IndexError, "101 is too")])
def test_old_checks_fire(count, error, text):
    with pytest.raises(error, match=text):
        antique.filled(torch.ones(1), count)


def test_th():
    a, b = torch.randn(3, 5), torch.randn(5, 4)
    torch.testing.assert_close(antique.cpu_product(a, b), a @ b)
    with pytest.raises(RuntimeError, match="5 columns meet 3 rows"):
        antique.cpu_product(a, a)


@on_gpu
def test_thc_blas_is_exact_whatever_torch_allows(monkeypatch):
    monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", True)
    a, b = torch.randn(128, 256, device="cuda"), torch.randn(256, 64, device="cuda")
    torch.testing.assert_close(antique.product(a, b).double(), a.double() @ b.double(), atol=2e-4, rtol=0)
    column, row = a[:, :1].contiguous(), b[0].as_strided((1, 64), (1, 1))
    torch.testing.assert_close(antique.product(column, row), column * row)


@on_gpu
def test_thc_device_tensor():
    x = torch.randn(70, 10, device="cuda", dtype=torch.double)[:, ::2]
    assert torch.equal(antique.transposed(x), x.t())


@on_gpu
def test_cub_and_thrust():
    values = [float((7 * i) % 32 - 20) for i in range(32)]
    assert changed(antique.reduce, values)[:2] == [400, 1]


@on_gpu
def test_runtime():
    assert changed(antique.add_doubles, [1], torch.double) == [33]
    assert antique.kilohertz() == torch.cuda.get_device_properties(0).clock_rate
    assert antique.driver() >= 13000


@on_gpu
@pytest.mark.parametrize(("is_linear", "expected"), [(True, [128.5, 133.5, 254.5, 127.5]), (False, [129, 134, 255, 0])])
def test_textures_filter_and_keep_their_border(is_linear, expected):
    image, out = torch.arange(384.0, device="cuda").view(3, 128), torch.empty(4, device="cuda")
    antique.sample(image, torch.tensor([0, 5, 126, 127], dtype=torch.int32, device="cuda"), out, is_linear)
    assert out.tolist() == expected


@on_gpu
def test_warps_stay_in_lockstep():
    assert changed(antique.shuffle_sum, [*range(32), 1])[:2] == [496 * 51, 31]
    assert changed(antique.volatile_sum, range(64))[0] == 2016


@on_gpu
def test_kernels_from_other_files():
    assert changed(antique.twice, [1, 2]) == [2, 4]
    assert changed(antique.scale, [1, 2]) == [3, 6]
