import ctypes
from pathlib import Path

LIBRARY = Path(__file__).with_name("kernel.so")


def launch():
    return ctypes.CDLL(str(LIBRARY)).launch()
