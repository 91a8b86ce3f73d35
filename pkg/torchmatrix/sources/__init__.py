"""A project's files: finding, fetching and patching them, and what its packages need."""
