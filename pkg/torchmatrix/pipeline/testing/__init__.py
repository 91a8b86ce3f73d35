"""From a wheel in dist/ to its evidence. `run.py` is the driver."""
