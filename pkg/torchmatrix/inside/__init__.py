"""What runs within an environment. Standard library only, Python 3.7, and relative imports alone."""
