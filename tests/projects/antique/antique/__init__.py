import torch  # noqa: F401

from ._C import *  # noqa: F403
