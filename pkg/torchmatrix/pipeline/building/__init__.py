"""From sources to an audited wheel in dist/. `run.py` is the driver."""
