"""Stands in for gcc, g++ and nvcc: mends each command, makes its output portable, and records it."""
