"""The packages that make up an environment: what to ask for, resolving it, and installing it."""
