"""A script of the clone itself, which is old too, and finds the library as such scripts do."""

import multiprocessing
import os
import sys

import numpy as np
import torch
from torch._six import inf

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from ops.scale.function import Scale


def limit():
    return np.float(inf)


if __name__ == "__main__":
    from options import FACTOR

    x = torch.ones(1, 2, requires_grad=True)
    loss = Scale(FACTOR)(x).sum()
    loss.backward()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(float(loss.data[0]), x.grad.tolist(), pool.apply_async(limit).get(100), sys.argv)
