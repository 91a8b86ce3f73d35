"""Run a compile as separate steps, each through the compiler cache."""
