"""Programs that tests need."""

import shutil

import pytest

from torchmatrix.packages.conda import conda_prefix
from torchmatrix.packages.pinning import remembered_pins
from torchmatrix.packages.recipe import CondaRequest


def from_conda_forge(*specs):
    """The prefix in which these packages are installed, once, in the tool's cache. It needs no root."""
    return conda_prefix("test", remembered_pins(CondaRequest(specs), {}), print)


def installed(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")
