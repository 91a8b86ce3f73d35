"""Two processes share one GPU over gloo. This file is also what each of them runs."""

import subprocess
import sys

import pytest
import torch
from comparison import assert_close, random

import torchmatrix_ops as ops


class EveryOperator(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.theta = torch.nn.Parameter(torch.eye(2, 3) + random(2, 3, scale=0.1))
        self.adder = ops.AdderConv2d(2, 3, 3, bias=True)
        self.grid = ops.HashGrid(3, 4, base_resolution=2, log2_hashmap_size=8)
        self.mlp = ops.FusedMLP(8, 5)

    def forward(self, images, labels):
        features = self.adder(ops.affine_sample(images, self.theta.expand(len(images), 2, 3), (6, 6)))
        points = ops.taylor_softmax(features / 10, 1).movedim(1, -1)
        return ops.cross_entropy(self.mlp(self.grid(points) * 1e4).movedim(-1, 1), labels)


def gradients(model, rank):
    torch.manual_seed(10 + rank)
    model.zero_grad()
    model(random(4, 2, 8, 8, device="cuda"), torch.randint(5, (4, 4, 4)).cuda()).backward()
    return [parameter.grad.clone() for parameter in model.parameters()]


def check_one_rank(rank, meeting_place):
    torch.distributed.init_process_group("gloo", f"file://{meeting_place}", rank=rank, world_size=2)
    torch.manual_seed(0)
    model = EveryOperator().cuda()
    alone = gradients(model, 0), gradients(model, 1)
    parallel = torch.nn.parallel.DistributedDataParallel(model, device_ids=[0])
    for _ in range(2):  # a parameter that got no gradient shows only in the second step
        for shared, first, second in zip(gradients(parallel, rank), *alone):
            assert not torch.equal(first, second)
            assert_close(shared, (first + second) / 2)
    torch.distributed.destroy_process_group()


@pytest.mark.gpu
def test_distributed_data_parallel_averages_every_gradient(tmp_path):
    ranks = [subprocess.Popen([sys.executable, __file__, str(rank), str(tmp_path / "meet")]) for rank in range(2)]
    try:
        assert [process.wait(timeout=300) for process in ranks] == [0, 0]
    finally:
        for process in ranks:
            process.kill()


if __name__ == "__main__":
    check_one_rank(int(sys.argv[1]), sys.argv[2])
