"""Faster compiles with the same machine code: pruned headers, and a cache."""
