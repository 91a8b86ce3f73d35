"""The machine that torchmatrix runs on: its cache, disk, network and processes."""
