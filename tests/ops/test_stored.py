"""Checkpoints that a release saved load in every later one. The samples in tests/stored are never edited."""

from pathlib import Path

import pytest
import torch
from comparison import assert_close

import torchmatrix_ops as ops

# Each file is a list of samples: a module's arguments, its state_dict, inputs, and the release's output on the CPU.
FIRST = Path(__file__).parents[1] / "stored/1/modules"
MODULES = [
    "AdderConv2d",
    "AffineGrid",
    "AffineSample",
    "CrossEntropyLoss",
    "FusedMLP",
    "GridSample",
    "HashGrid",
    "TaylorCrossEntropyLoss",
    "TaylorSoftmax",
]


@pytest.mark.parametrize("name", MODULES)
def test_a_checkpoint_of_the_first_release_loads_and_computes_what_it_did(name, device):
    samples = torch.load(str(FIRST / f"{name}.pt"))
    assert samples
    for sample in samples:
        module = getattr(ops, name)(**sample["arguments"]).to(device)
        module.load_state_dict(sample["state_dict"], strict=True)
        assert_close(module(*(tensor.to(device) for tensor in sample["inputs"])), sample["output"])
