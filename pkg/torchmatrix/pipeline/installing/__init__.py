"""From an index, or from sources, into a user's own Python. `run.py` is the driver."""
