"""The parts of benchmarks/builds.py."""
