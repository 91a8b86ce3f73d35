"""Prints what each part of the module's host code does, as JSON."""

import json
import warnings

import torch
import torch_api


def outcome(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = repr(call())
        except Exception as error:
            result = f"{type(error).__name__}: {error}"
    return [result, *(str(each.message) for each in caught)]


def gradient():
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    torch_api.squares(x).backward()
    return x.grad


CALLS = {
    "float": lambda: torch_api.squares(torch.tensor([3.0, 4.0])),
    # A sum that was kept in bfloat16 would stop at 256.
    "bfloat16": lambda: torch_api.squares(torch.ones(512, dtype=torch.bfloat16)),
    "half": lambda: torch_api.squares(torch.full([7], 0.1, dtype=torch.half)),
    "gradient": gradient,
    "operator": lambda: torch.ops.torch_api.squares(torch.tensor([3.0, 4.0])),
    "schema": lambda: str(torch.ops.torch_api.squares.default._schema),
    "wrong shape": lambda: torch_api.squares(torch.ones(2, 3)),
    "wrong dtype": lambda: torch_api.squares(torch.ones(2, dtype=torch.int32)),
    "wrong argument": lambda: torch_api.squares("text"),
    "containers and a warning": lambda: torch_api.describe([torch.ones(1), torch.zeros(1)], None),
}
print(json.dumps({name: outcome(call) for name, call in CALLS.items()}))
