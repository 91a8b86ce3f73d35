"""The wrapper that stands in for gcc, g++ and nvcc. `main.py` is the driver."""
