"""Read, validate, expand, select and lock a matrix."""
