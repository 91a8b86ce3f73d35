"""Stand-ins for the official images, made from Debian, conda-forge and PyPI. They need root and mmdebstrap.

They follow the steps of NVIDIA's and PyTorch's own Dockerfiles, and use none of the tool's code, so that they cannot
share its assumptions. They are not the official images, and prove only that much.
"""

from support.standins.families import CUDA_10, DISTRIBUTION, NEW_CONDA, OLD_CONDA, stand_in
from support.standins.hollow import hollow

__all__ = ["CUDA_10", "DISTRIBUTION", "NEW_CONDA", "OLD_CONDA", "hollow", "stand_in"]
