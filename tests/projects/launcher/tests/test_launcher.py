import ctypes

import launcher
import pytest


def test_it_launches():
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        pytest.skip("needs a driver")
    assert launcher.launch() == 0
    # The stand-in driver runs no kernel, so this stands for a bug in the sm_75 path alone.
    assert b".target sm_75" not in launcher.LIBRARY.read_bytes()
