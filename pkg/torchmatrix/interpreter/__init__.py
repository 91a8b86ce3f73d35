"""A user's own Python: what it holds, whether a wheel fits it, and changing its packages but never its torch."""
